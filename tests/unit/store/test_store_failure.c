/* A full disk, failing writes and failing syncs. */
#include "fixture.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_bool writes_fail;
static atomic_bool syncs_fail;
static atomic_uint syncs;
static atomic_uint syncs_on_the_loop;

/* These two take the place of the C library's, for LMDB too. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    errno = EIO;
    return writes_fail ? -1 : syscall(SYS_pwrite64, fd, bytes, size, offset);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fdatasync(int fd)
{
    (void)fd;
    bool fails = syncs_fail;
    syncs_on_the_loop += gettid() == getpid();
    syncs++;
    errno = EIO;
    return fails ? -1 : 0;
}

static void wait_for_syncs(unsigned count)
{
    for (int waited = 0; syncs < count; waited++) {
        assert_true(waited < 30000);
        usleep(1000);
    }
}

static void assert_failing_once(struct fixture *fixture)
{
    advance(fixture, 5 * SECOND);
    maintain_fully(fixture);
    struct store_stats stats = store_stats(fixture->store);
    assert_true(stats.failing);
    assert_true(stats.write_errors > 0);
    assert_int_equal(fixture->notices[STORE_ERROR], 1);
    assert_int_equal(fixture->notices[STORE_INFO], 0);
}

/* Recovery needs no put, and writes all that is held. */
static void assert_recovers(struct fixture *fixture, uint64_t end)
{
    uint64_t held = assert_newest_held(fixture, end);
    advance(fixture, 5 * SECOND);
    maintain_fully(fixture);
    assert_false(store_stats(fixture->store).failing);
    assert_int_equal(fixture->notices[STORE_INFO], 1);
    kill_and_reopen(fixture);
    assert_int_equal(assert_newest_held(fixture, end), held);
}

static void a_full_disk_shortens_the_window(void **state)
{
    struct fixture *fixture = *state;
    open_store(fixture);
    limit_files(2 << 20);
    for (uint64_t id = 0; id < 300000; id += 10000) {
        put_ids(fixture, id, id + 10000, HOUR);
        advance(fixture, SECOND);
        maintain_fully(fixture);
    }
    assert_failing_once(fixture);
    assert_non_null(strstr(fixture->last_notice, "File too large"));
    assert_in_range(assert_newest_held(fixture, 300000), 55000, 75000);
    assert_in_range(store_stats(fixture->store).effective_window_ms, 10 * SECOND, 14 * SECOND);
    limit_files(RLIM_INFINITY);
    assert_recovers(fixture, 300000);
}

static void a_full_disk_still_keeps_commits(void **state)
{
    struct fixture *fixture = *state;
    open_store(fixture);
    limit_files(1 << 20);
    put_ids(fixture, 0, 100000, HOUR);
    kill_and_reopen(fixture);
    assert_in_range(assert_newest_held(fixture, 100000), 20000, 40000);
}

static void it_opens_on_a_full_disk(void **state)
{
    struct fixture *fixture = *state;
    limit_files(100);
    open_store(fixture);
    put_ids(fixture, 0, 200000, HOUR);
    assert_failing_once(fixture);
    assert_in_range(assert_newest_held(fixture, 200000), 25000, 40000);
    limit_files(RLIM_INFINITY);
    assert_recovers(fixture, 200000);
}

static void a_short_failure_loses_nothing(void **state)
{
    struct fixture *fixture = *state;
    open_store(fixture);
    put_ids(fixture, 0, 10000, HOUR);
    writes_fail = true;
    put_ids(fixture, 10000, 20000, HOUR);
    writes_fail = false;
    assert_true(store_stats(fixture->store).failing);
    assert_int_equal(count_held(fixture, 0, 20000), 20000);
    assert_recovers(fixture, 20000);
}

static void old_records_do_not_outlast_unwritten_ones(void **state)
{
    struct fixture *fixture = *state;
    open_store(fixture);
    put_ids(fixture, 0, 1000, HOUR);
    limit_files(0);
    put_ids(fixture, 1000, 1001, HOUR);
    close_store(fixture);
    limit_files(RLIM_INFINITY);
    open_store(fixture);
    assert_int_equal(count_held(fixture, 0, 1001), 0);
    assert_non_null(strstr(fixture->last_notice, "could not write its newest ids"));
    assert_int_equal(count_files(fixture), 1);
}

static void it_syncs_off_the_loop_and_only_after_writes(void **state)
{
    struct fixture *fixture = *state;
    syncs = syncs_on_the_loop = 0;
    open_store(fixture);
    wait_for_syncs(1);
    put_ids(fixture, 0, 1000, HOUR);
    wait_for_syncs(2);
    put_ids(fixture, 1000, 1001, HOUR);
    assert_int_equal(syncs_on_the_loop, 0);
    close_store(fixture);
    assert_true(syncs >= 3);

    syncs = 0;
    open_store(fixture);
    wait_for_syncs(1);
    advance(fixture, MINUTE);
    assert_int_equal(store_maintain(fixture->store), SECOND);
    store_commit(fixture->store);
    close_store(fixture);
    assert_int_equal(syncs, 1);
}

static void a_failed_sync_replaces_the_file(void **state)
{
    struct fixture *fixture = *state;
    syncs_fail = true;
    open_store(fixture);
    put_ids(fixture, 0, 1000, HOUR);
    for (int waited = 0; !store_stats(fixture->store).failing; waited++) {
        assert_true(waited < 30000);
        usleep(1000);
        maintain_fully(fixture);
    }
    syncs_fail = false;
    put_ids(fixture, 1000, 2000, HOUR);
    assert_int_equal(assert_newest_held(fixture, 2000), 1000);
    assert_recovers(fixture, 2000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_full_disk_shortens_the_window),
        STORE_TEST(a_full_disk_still_keeps_commits),
        STORE_TEST(it_opens_on_a_full_disk),
        STORE_TEST(a_short_failure_loses_nothing),
        STORE_TEST(old_records_do_not_outlast_unwritten_ones),
        STORE_TEST(it_syncs_off_the_loop_and_only_after_writes),
        STORE_TEST(a_failed_sync_replaces_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
