#include "proxy/ops/metrics.h"
#include "tests/unit/ops/support.h"

static struct tally_row rows[TALLY_MAX_ROWS];

static struct tally_row *add_row(struct tally_table *table, const char *vhost, const char *name)
{
    struct tally_row *row = &rows[table->row_count];
    *row = (struct tally_row){0};
    name_set(&row->vhost, text_of(vhost));
    name_set(&row->name, text_of(name));
    return table->rows[table->row_count++] = row;
}

static char *render(const struct snapshot *snapshot)
{
    struct evbuffer *out = evbuffer_new();
    metrics_write_text(snapshot, out);
    char *text = allocate(evbuffer_get_length(out) + 1);
    evbuffer_remove(out, text, evbuffer_get_length(out));
    evbuffer_free(out);
    return text;
}

static void names_that_look_alike_get_different_series(void **state)
{
    (void)state;
    struct snapshot snapshot = {0};
    add_row(&snapshot.tally.exchanges, "/", "\xff")->dropped = 1;
    add_row(&snapshot.tally.exchanges, "/", "\\xff")->dropped = 2;
    add_row(&snapshot.tally.exchanges, "a\"} 9\n", "")->forwarded[REASON_NO_ID] = 3;
    char *text = render(&snapshot);
    assert_contains(text, "_dropped_total{vhost=\"/\",exchange=\"\\\\xff\"} 1\n");
    assert_contains(text, "_dropped_total{vhost=\"/\",exchange=\"\\\\x5cxff\"} 2\n");
    assert_contains(text, "{vhost=\"a\\\"} 9\\\\x0a\",exchange=\"\",reason=\"no_id\"} 3\n");
    free(text);
}

static void the_overflow_row_is_never_a_real_one(void **state)
{
    (void)state;
    struct snapshot snapshot = {0};
    struct tally_table *queues = &snapshot.tally.queues;
    char longest[NAME_MAX_BYTES + 1] = "";
    memset(longest, 0xff, NAME_MAX_BYTES);
    add_row(queues, "", "")->dropped = 1;
    while (queues->row_count < TALLY_MAX_ROWS)
        add_row(queues, longest, longest);
    queues->overflow.dropped = 2;
    char *text = render(&snapshot);
    assert_contains(text, "_skipped_total{vhost=\"\",queue=\"\"} 1\n");
    assert_contains(text, "_skipped_total{vhost=\"\",queue=\"\",overflow=\"true\"} 2\n");
    free(text);

    json_t *stats = metrics_to_json(&snapshot);
    assert_int_equal(json_integer_value(json_object_get(stats, "deliveries_skipped_total")), 3);
    json_decref(stats);
}

static void buckets_are_cumulative_and_times_are_seconds(void **state)
{
    (void)state;
    struct snapshot snapshot = {.window_ms = 31536000001, .store.failing = true};
    snapshot.tally.ages[0] = 2;
    snapshot.tally.ages[TALLY_AGE_BUCKETS] = 1;
    snapshot.tally.age_sum_ms = 1500;
    char *text = render(&snapshot);
    assert_int_equal(count_occurrences(text, "\"} 2\n"), TALLY_AGE_BUCKETS);
    assert_contains(text, "_seconds_bucket{le=\"+Inf\"} 3\n");
    assert_contains(text, "_seconds_sum 1.5\namqp_dedup_duplicate_age_seconds_count 3\n");
    assert_contains(text, "\namqp_dedup_window_seconds 31536000.001\n");
    assert_contains(text, "\namqp_dedup_store_failing 1\n");
    assert_null(strstr(text, "shared_up"));
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_that_look_alike_get_different_series),
        cmocka_unit_test(the_overflow_row_is_never_a_real_one),
        cmocka_unit_test(buckets_are_cumulative_and_times_are_seconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
