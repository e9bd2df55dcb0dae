/* Steps of the wall clock, while running and between runs. */
#include "fixture.h"

static uint64_t age_of_first(struct fixture *fixture)
{
    struct store_record record;
    assert_true(store_find(fixture->store, key_of(0), &record));
    return record.age_ms;
}

static struct fixture *put_a_minute_ago(void **state)
{
    struct fixture *fixture = *state;
    open_store(fixture);
    advance(fixture, 10 * MINUTE);
    put_ids(fixture, 0, 1, HOUR);
    advance(fixture, MINUTE);
    return fixture;
}

static void reboot(struct fixture *fixture)
{
    close_store(fixture);
    fixture->now.steady_ms = 0;
}

static void a_step_back_while_running_changes_no_age(void **state)
{
    struct fixture *fixture = put_a_minute_ago(state);
    fixture->now.wall_ms -= DAY;
    advance(fixture, MINUTE);
    assert_int_equal(age_of_first(fixture), 2 * MINUTE + 1);
    reboot(fixture);
    advance(fixture, MINUTE);
    open_store(fixture);
    assert_int_equal(age_of_first(fixture), 3 * MINUTE + 1);
}

static void a_step_forward_counts_as_time(void **state)
{
    struct fixture *fixture = put_a_minute_ago(state);
    fixture->now.wall_ms += MINUTE;
    advance(fixture, 0);
    assert_int_equal(age_of_first(fixture), 2 * MINUTE + 1);
}

static void jitter_between_the_clocks_does_not_add_up(void **state)
{
    struct fixture *fixture = put_a_minute_ago(state);
    for (int i = 0; i < 1000; i++) {
        fixture->now.wall_ms += 200;
        advance(fixture, 0);
        fixture->now.wall_ms -= 200;
        advance(fixture, 0);
    }
    assert_int_equal(age_of_first(fixture), MINUTE + 1);
}

static void a_step_back_between_runs_changes_no_age(void **state)
{
    struct fixture *fixture = put_a_minute_ago(state);
    close_store(fixture);
    advance(fixture, 5 * MINUTE);
    fixture->now.wall_ms -= 4 * MINUTE;
    open_store(fixture);
    assert_int_equal(age_of_first(fixture), 6 * MINUTE + 1);
}

static void a_clock_behind_the_log_after_a_reboot_empties_it(void **state)
{
    struct fixture *fixture = put_a_minute_ago(state);
    reboot(fixture);
    fixture->now.wall_ms -= 2 * MINUTE;
    open_store(fixture);
    assert_false(holds(fixture, 0));
    assert_int_equal(fixture->notices[STORE_WARNING], 1);
    put_ids(fixture, 1, 2, HOUR);
    kill_and_reopen(fixture);
    assert_int_equal(assert_newest_held(fixture, 2), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_step_back_while_running_changes_no_age),
        STORE_TEST(a_step_forward_counts_as_time),
        STORE_TEST(jitter_between_the_clocks_does_not_add_up),
        STORE_TEST(a_step_back_between_runs_changes_no_age),
        STORE_TEST(a_clock_behind_the_log_after_a_reboot_empties_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
