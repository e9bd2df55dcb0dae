/* Records, limits and sizes, with a disk that works. */
#include "fixture.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void a_record_lasts_for_its_lifetime(void **state)
{
    struct fixture *fixture = *state;
    fixture->limits.longest_window_ms = UINT64_MAX;
    open_store(fixture);
    const uint64_t lifetimes[] = {100, 65535, 65537, 10 * MINUTE, 7 * DAY + 1, 400 * DAY};
    for (size_t i = 0; i < sizeof lifetimes / sizeof *lifetimes; i++) {
        store_put(fixture->store, STORE_CONSUMED, key_of(i), lifetimes[i], STORE_DETAIL_MASK);
        struct store_record record;
        assert_true(store_find(fixture->store, key_of(i), &record));
        assert_int_equal(record.detail, STORE_DETAIL_MASK);
        assert_in_range(record.age_ms + record.remaining_ms, lifetimes[i] - lifetimes[i] / 32768,
                        lifetimes[i]);
        advance(fixture, record.remaining_ms - 1);
        open_store(fixture);
        assert_true(store_find(fixture->store, key_of(i), &record));
        advance(fixture, 1);
        assert_false(store_find(fixture->store, key_of(i), &record));
    }
}

static void keys_that_differ_in_one_bit_are_distinct(void **state)
{
    struct fixture *fixture = *state;
    open_store(fixture);
    struct store_key zero = {{0, 0}};
    store_put(fixture->store, STORE_PUBLISHED, zero, HOUR, 0);
    for (int bit = 0; bit < 128; bit++) {
        struct store_key key = zero;
        key.words[bit / 64] = UINT64_C(1) << bit % 64;
        assert_false(store_find(fixture->store, key, &(struct store_record){0}));
    }
    assert_true(store_find(fixture->store, zero, &(struct store_record){0}));
}

static void it_knows_which_kinds_it_holds(void **state)
{
    struct fixture *fixture = *state;
    open_store(fixture);
    put_ids(fixture, 0, 1, HOUR);
    assert_false(store_may_hold(fixture->store, STORE_RECEIVED));
    store_put(fixture->store, STORE_RECEIVED, key_of(1), SECOND, 0);
    open_store(fixture);
    assert_true(store_may_hold(fixture->store, STORE_RECEIVED));
    advance(fixture, SECOND);
    maintain_fully(fixture);
    assert_false(store_may_hold(fixture->store, STORE_RECEIVED));
}

static void max_ids_holds_without_upkeep_and_warns_once(void **state)
{
    struct fixture *fixture = *state;
    fixture->limits.max_ids = 1000;
    open_store(fixture);
    for (uint64_t id = 0; id < 200000; id += 100) {
        advance(fixture, SECOND);
        put_ids(fixture, id, id + 100, HOUR);
    }
    assert_int_equal(assert_newest_held(fixture, 200000), 1000);
    struct store_stats stats = store_stats(fixture->store);
    assert_int_equal(stats.ids, 1000);
    assert_int_equal(stats.evicted, 199000);
    assert_in_range(stats.effective_window_ms, 9 * SECOND, 11 * SECOND);
    assert_in_range(stats.file_bytes, 1, 1 << 20);
    assert_int_equal(fixture->notices[STORE_WARNING], 1);

    advance(fixture, HOUR);
    maintain_fully(fixture);
    assert_int_equal(store_stats(fixture->store).effective_window_ms, HOUR);
    assert_int_equal(fixture->notices[STORE_INFO], 1);
}

static void lower_limits_apply_to_stored_ids(void **state)
{
    struct fixture *fixture = *state;
    open_store(fixture);
    put_ids(fixture, 0, 1000, HOUR);
    advance(fixture, MINUTE);
    put_ids(fixture, 1000, 2000, HOUR);
    fixture->limits.longest_window_ms = MINUTE;
    open_store(fixture);
    assert_int_equal(assert_newest_held(fixture, 2000), 1000);
    fixture->limits.max_ids = 300;
    open_store(fixture);
    assert_int_equal(assert_newest_held(fixture, 2000), 300);
    store_set_limits(fixture->store, (struct store_limits){10, MINUTE});
    maintain_fully(fixture);
    assert_int_equal(assert_newest_held(fixture, 2000), 10);
}

static void the_file_stops_growing_and_the_index_shrinks(void **state)
{
    struct fixture *fixture = *state;
    open_store(fixture);
    struct store_stats empty = store_stats(fixture->store);
    struct store_stats settled = empty;
    for (uint64_t second = 0; second < 300; second++) {
        put_ids(fixture, second * 2000, (second + 1) * 2000, MINUTE);
        advance(fixture, SECOND);
        maintain_fully(fixture);
        if (second == 70)
            settled = store_stats(fixture->store);
    }
    assert_int_equal(assert_newest_held(fixture, 600000), 59 * 2000);
    assert_int_equal(store_stats(fixture->store).file_bytes, settled.file_bytes);
    assert_in_range(settled.file_bytes, 28 * settled.ids, 32 * settled.ids);
    assert_in_range(settled.index_bytes, 9 * settled.ids, 24 * settled.ids);

    advance(fixture, 57 * SECOND);
    maintain_fully(fixture);
    assert_int_equal(assert_newest_held(fixture, 600000), 2 * 2000);
    assert_in_range(store_stats(fixture->store).index_bytes, 1, 3 * empty.index_bytes);
}

static void short_lifetimes_do_not_crowd_out_long_ones(void **state)
{
    struct fixture *fixture = *state;
    fixture->limits.max_ids = 20000;
    open_store(fixture);
    for (uint64_t second = 0; second < 100; second++) {
        put_ids(fixture, second * 100, (second + 1) * 100, HOUR);
        put_ids(fixture, (second + 10) * 3000, (second + 11) * 3000, 500);
        advance(fixture, SECOND);
        maintain_fully(fixture);
    }
    assert_int_equal(store_stats(fixture->store).ids, 10000);
    assert_in_range(store_stats(fixture->store).file_bytes, 1, 1 << 20);
    open_store(fixture);
    assert_int_equal(count_held(fixture, 0, 10000), 10000);
}

static void one_key_put_a_million_times_is_one_id(void **state)
{
    struct fixture *fixture = *state;
    fixture->limits.max_ids = 2000;
    open_store(fixture);
    put_ids(fixture, 0, 1000, HOUR);
    for (int round = 0; round < 50; round++) {
        for (int i = 0; i < 20000; i++)
            store_put(fixture->store, STORE_RECEIVED, key_of(1000), HOUR, 1000);
        advance(fixture, SECOND);
        maintain_fully(fixture);
    }
    assert_int_equal(count_held(fixture, 0, 1001), 1001);
    assert_int_equal(store_stats(fixture->store).ids, 1001);

    /* With no upkeep and no commit, the file is still bounded. */
    for (int i = 0; i < 1000000; i++)
        store_put(fixture->store, STORE_RECEIVED, key_of(1000), HOUR, 1000);
    assert_in_range(store_stats(fixture->store).file_bytes, 1, 4 << 20);
    assert_true(holds(fixture, 1000));
}

/* The chunk of the first record stays dense, while the chunks after it are packed away. */
static void a_forgotten_or_shortened_record_stays_gone(void **state)
{
    struct fixture *fixture = *state;
    open_store(fixture);
    put_ids(fixture, 0, 20000, HOUR);
    put_ids(fixture, 20000, 21000, SECOND);
    assert_true(store_forget(fixture->store, key_of(7)));
    assert_false(store_forget(fixture->store, key_of(7)));
    assert_int_equal(store_stats(fixture->store).ids, 20999);
    put_ids(fixture, 8, 9, 2 * SECOND);
    put_ids(fixture, 8, 9, 3 * SECOND);
    put_ids(fixture, 21000, 22000, SECOND);
    advance(fixture, MINUTE);
    maintain_fully(fixture);
    kill_and_reopen(fixture);
    assert_false(holds(fixture, 7));
    assert_false(holds(fixture, 8));
    assert_int_equal(count_held(fixture, 0, 22000), 19998);
}

static void an_evicted_record_does_not_replace_a_later_one(void **state)
{
    struct fixture *fixture = *state;
    fixture->limits.max_ids = 10;
    open_store(fixture);
    put_ids(fixture, 0, 1, HOUR);
    put_ids(fixture, 1, 11, SECOND);
    put_ids(fixture, 0, 1, SECOND);
    advance(fixture, MINUTE);
    kill_and_reopen(fixture);
    assert_false(holds(fixture, 0));
}

static void put_until_killed(struct fixture *fixture, uint64_t id, int report)
{
    struct store *store = try_open(fixture);
    while (store) {
        store_put(store, STORE_PUBLISHED, key_of(id), HOUR, id);
        store_commit(store);
        id++;
        if (write(report, &id, sizeof id) < 0)
            break;
    }
    _exit(1);
}

static void sigkill_forgets_nothing_committed(void **state)
{
    struct fixture *fixture = *state;
    uint64_t committed = 0;
    for (uint64_t round = 1; round <= 20; round++) {
        int ends[2];
        assert_int_equal(pipe(ends), 0);
        pid_t child = fork();
        assert_true(child >= 0);
        if (child == 0)
            put_until_killed(fixture, committed, ends[1]);
        close(ends[1]);
        while (committed < round * round * 50)
            assert_int_equal(read(ends[0], &committed, sizeof committed), sizeof committed);
        assert_int_equal(read(ends[0], &committed, sizeof committed), sizeof committed);
        assert_null(try_open(fixture));
        assert_non_null(strstr(fixture->error, "in use by another amqp-dedup process"));
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        while (read(ends[0], &committed, sizeof committed) > 0)
            continue;
        close(ends[0]);
        open_store(fixture);
        assert_int_equal(count_held(fixture, 0, committed), committed);
        close_store(fixture);
    }
}

static void it_creates_a_private_folder_or_says_why_not(void **state)
{
    struct fixture *fixture = *state;
    assert_int_equal(rmdir(fixture->folder), 0);
    open_store(fixture);
    struct stat status;
    assert_int_equal(stat(fixture->folder, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);

    struct store_options options = {.directory = fixture->data_path, .limits = fixture->limits};
    assert_null(store_open(&options, fixture->now, fixture->error, sizeof fixture->error));
    assert_non_null(strstr(fixture->error, "data.mdb: Not a directory"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_record_lasts_for_its_lifetime),
        STORE_TEST(keys_that_differ_in_one_bit_are_distinct),
        STORE_TEST(it_knows_which_kinds_it_holds),
        STORE_TEST(max_ids_holds_without_upkeep_and_warns_once),
        STORE_TEST(lower_limits_apply_to_stored_ids),
        STORE_TEST(the_file_stops_growing_and_the_index_shrinks),
        STORE_TEST(short_lifetimes_do_not_crowd_out_long_ones),
        STORE_TEST(one_key_put_a_million_times_is_one_id),
        STORE_TEST(a_forgotten_or_shortened_record_stays_gone),
        STORE_TEST(an_evicted_record_does_not_replace_a_later_one),
        STORE_TEST(sigkill_forgets_nothing_committed),
        STORE_TEST(it_creates_a_private_folder_or_says_why_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
