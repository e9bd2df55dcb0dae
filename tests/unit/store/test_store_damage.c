/* Damaged and newer files. STORE_SEEDS sets the number of damaged files. */
#include "fixture.h"

#include <inttypes.h>
#include <lmdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    IDS = 26000, /* enough for a branch page */
    EXPIRED = 2000,
    DEFAULT_SEEDS = 600,
    PAGE = 4096,
    PAGE_FLAGS = 10,
    OVERFLOW_FLAG = 4
};

struct image {
    char *bytes;
    size_t size;
};

/* A file with free pages, and the same file some commits earlier. */
static void make_images(struct fixture *fixture, struct image *earlier, struct image *image)
{
    open_store(fixture);
    put_ids(fixture, 0, EXPIRED, SECOND);
    put_ids(fixture, EXPIRED, IDS - 500, HOUR);
    earlier->bytes = read_whole(fixture->data_path, &earlier->size);
    put_ids(fixture, IDS - 500, IDS, HOUR);
    advance(fixture, SECOND);
    maintain_fully(fixture);
    close_store(fixture);
    image->bytes = read_whole(fixture->data_path, &image->size);
}

/* Mostly LMDB's own pages, which are few and have no checksums. */
static size_t pick_page(struct image image, uint64_t *random)
{
    for (;;) {
        size_t offset = next_random(random) % (image.size / PAGE) * PAGE;
        char flags = image.bytes[offset + PAGE_FLAGS];
        if ((flags != 0 && flags != OVERFLOW_FLAG) || next_random(random) % 64 == 0)
            return offset;
    }
}

static void damage(struct image *image, struct image earlier, uint64_t random)
{
    size_t offset = pick_page(*image, &random);
    char *page = image->bytes + offset;
    size_t near_edge = next_random(&random) % 160;
    switch (next_random(&random) % 9) {
    case 0:
        image->size = next_random(&random) % image->size;
        break;
    case 1:
        memset(page, 0, PAGE);
        break;
    case 2:
        for (size_t i = near_edge; i < PAGE; i++)
            page[i] = (char)next_random(&random);
        break;
    case 3:
        memmove(page + 8, image->bytes + pick_page(*image, &random) + 8, PAGE - 8);
        break;
    case 4: /* a write that a power cut lost */
        memcpy(page, earlier.bytes + offset % earlier.size, PAGE);
        break;
    case 5:
        page[next_random(&random) % PAGE]++;
        break;
    case 6:
        page[near_edge] = (char)(page[near_edge] ^ 1 << next_random(&random) % 8);
        break;
    default:
        page[PAGE - 1 - near_edge] = (char)next_random(&random);
    }
}

static void any_damage_is_set_aside_or_harmless(void **state)
{
    struct fixture *fixture = *state;
    struct image earlier;
    struct image sound;
    make_images(fixture, &earlier, &sound);
    const char *setting = getenv("STORE_SEEDS");
    uint64_t seeds = setting ? strtoull(setting, NULL, 10) : DEFAULT_SEEDS;
    uint64_t set_aside = 0;
    char *copy = malloc(sound.size);
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        struct image image = {memcpy(copy, sound.bytes, sound.size), sound.size};
        damage(&image, earlier, seed);
        write_whole(fixture->data_path, image.bytes, image.size);
        open_store(fixture);
        uint64_t was_set_aside = store_stats(fixture->store).set_aside;
        set_aside += was_set_aside;
        uint64_t held = count_held(fixture, 0, IDS);
        if (held != (was_set_aside ? 0 : IDS - EXPIRED))
            fail_msg("seed %" PRIu64 ": holds %" PRIu64 " ids", seed, held);

        /* Writes use the free pages, which reading never touches. */
        put_ids(fixture, IDS, IDS + 3000, HOUR);
        open_store(fixture);
        if (count_held(fixture, 0, IDS + 3000) != held + 3000)
            fail_msg("seed %" PRIu64 ": later writes lost ids", seed);
        close_store(fixture);
    }
    assert_in_range(set_aside, seeds / 10, seeds - seeds / 10);
    assert_int_equal(fixture->notices[STORE_ERROR], set_aside);
    assert_int_equal(count_files(fixture), 2);
    free(copy);
    free(sound.bytes);
    free(earlier.bytes);
}

/* Writes the format record, and a key that this version would take for damage. */
static void write_format(const struct fixture *fixture, uint32_t version, uint32_t complement)
{
    MDB_env *env;
    MDB_txn *txn;
    MDB_dbi dbi;
    uint64_t zero = 0;
    uint32_t format[] = {version, complement};
    MDB_val value = {sizeof format, format};
    assert_int_equal(mdb_env_create(&env), 0);
    assert_int_equal(mdb_env_open(env, fixture->folder, MDB_NOLOCK | MDB_NOSYNC, 0600), 0);
    assert_int_equal(mdb_txn_begin(env, NULL, 0, &txn), 0);
    assert_int_equal(mdb_dbi_open(txn, NULL, 0, &dbi), 0);
    assert_int_equal(mdb_put(txn, dbi, &(MDB_val){sizeof zero, &zero}, &value, 0), 0);
    assert_int_equal(mdb_put(txn, dbi, &(MDB_val){5, "novel"}, &value, 0), 0);
    assert_int_equal(mdb_txn_commit(txn), 0);
    mdb_env_close(env);
}

static void a_newer_format_is_refused_untouched(void **state)
{
    struct fixture *fixture = *state;
    write_format(fixture, 2, ~2U);
    struct image before;
    struct image after;
    before.bytes = read_whole(fixture->data_path, &before.size);
    assert_null(try_open(fixture));
    assert_non_null(strstr(fixture->error, "newer format"));
    after.bytes = read_whole(fixture->data_path, &after.size);
    assert_int_equal(after.size, before.size);
    assert_memory_equal(after.bytes, before.bytes, before.size);
    assert_int_equal(count_files(fixture), 1);
    free(before.bytes);
    free(after.bytes);
}

static void a_damaged_version_is_not_a_newer_format(void **state)
{
    struct fixture *fixture = *state;
    write_format(fixture, 3, ~1U);
    open_store(fixture);
    assert_int_equal(store_stats(fixture->store).set_aside, 1);
}

static void records_overwritten_while_running_do_not_wedge_it(void **state)
{
    struct fixture *fixture = *state;
    open_store(fixture);
    put_ids(fixture, 0, 1000, SECOND);
    struct image image;
    image.bytes = read_whole(fixture->data_path, &image.size);
    struct store_key key = key_of(3);
    FILE *file = fopen(fixture->data_path, "r+e");
    for (size_t offset = 0; offset + sizeof key <= image.size; offset++)
        if (memcmp(image.bytes + offset, &key, sizeof key) == 0)
            assert_int_equal(pwrite(fileno(file), "garbage", 7, (off_t)offset), 7);
    assert_int_equal(fclose(file), 0);
    free(image.bytes);

    assert_false(holds(fixture, 3));
    advance(fixture, SECOND);
    maintain_fully(fixture);
    assert_int_equal(fixture->notices[STORE_ERROR], 1);
    put_ids(fixture, 1000, 2000, HOUR);
    advance(fixture, MINUTE);
    maintain_fully(fixture);
    assert_int_equal(store_stats(fixture->store).ids, 1000);
    kill_and_reopen(fixture);
    assert_int_equal(assert_newest_held(fixture, 2000), 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(any_damage_is_set_aside_or_harmless),
        STORE_TEST(a_newer_format_is_refused_untouched),
        STORE_TEST(a_damaged_version_is_not_a_newer_format),
        STORE_TEST(records_overwritten_while_running_do_not_wedge_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
