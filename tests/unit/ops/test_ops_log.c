#include "proxy/ops/log.h"
#include "tests/unit/ops/support.h"

#include <fcntl.h>

static int reader;
static int real_stderr;

static void capture(enum log_format format, enum log_level level)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    reader = ends[0];
    fcntl(reader, F_SETFL, O_NONBLOCK);
    real_stderr = dup(STDERR_FILENO);
    dup2(ends[1], STDERR_FILENO);
    close(ends[1]);
    log_configure(format, level);
}

static const char *read_captured(void)
{
    static char text[1 << 20];
    ssize_t size = read(reader, text, sizeof text - 1);
    text[size > 0 ? size : 0] = '\0';
    return text;
}

static const char *end_capture(void)
{
    const char *text = read_captured();
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    close(reader);
    return text;
}

static void users_text_cannot_forge_a_line(void **state)
{
    (void)state;
    capture(LOG_FORMAT_TEXT, LOG_LEVEL_INFO);
    log_line(LOG_LEVEL_WARNING, "from %s", "a\nerror forged\x1b[2J");
    log_line(LOG_LEVEL_DEBUG, "below the level");
    const char *text = end_capture();
    assert_contains(text, "Z warning from a\\x0aerror forged\\x1b[2J\n");
    assert_int_equal(count_occurrences(text, "\n"), 1);
}

static void json_stays_valid_with_any_bytes_and_any_length(void **state)
{
    (void)state;
    capture(LOG_FORMAT_JSON, LOG_LEVEL_INFO);
    log_line(LOG_LEVEL_ERROR, "\"%s%9000s", "\xff", "");
    json_t *line = json_loads(end_capture(), 0, NULL);
    assert_string_equal(json_string_value(json_object_get(line, "level")), "error");
    assert_contains(json_string_value(json_object_get(line, "message")), "\"\\xff  ");
    json_decref(line);
}

static void a_flood_of_one_kind_leaves_room_for_others(void **state)
{
    (void)state;
    capture(LOG_FORMAT_TEXT, LOG_LEVEL_INFO);
    for (int i = 0; i < 1000; i++)
        log_line(LOG_LEVEL_INFO, "flood %d", i);
    log_line(LOG_LEVEL_INFO, "something else");
    const char *text = end_capture();
    assert_in_range(count_occurrences(text, "flood"), LOG_BURST, 2 * LOG_BURST);
    assert_contains(text, "something else");
}

static void the_next_line_says_how_many_were_suppressed(void **state)
{
    (void)state;
    capture(LOG_FORMAT_TEXT, LOG_LEVEL_INFO);
    struct log_limit limit = {0};
    while (log_due(&limit, LOG_LEVEL_INFO))
        continue;
    limit.refilled_at_ms = 0;
    bool due = log_due(&limit, LOG_LEVEL_INFO);
    log_fields(&limit, LOG_LEVEL_INFO, "again", json_pack("{ss}", "id", "a b"));
    assert_contains(end_capture(), " again id=\"a b\" suppressed=1\n");
    assert_true(due);
}

static void a_reader_that_stalls_costs_lines_and_no_time(void **state)
{
    (void)state;
    capture(LOG_FORMAT_TEXT, LOG_LEVEL_INFO);
    fcntl(reader, F_SETPIPE_SZ, 4096);
    struct log_limit limit = {0};
    alarm(60);
    for (int i = 0; i < 3000; i++)
        log_fields(&limit, LOG_LEVEL_INFO, "nobody reads this", json_object());
    alarm(0);
    size_t written = count_occurrences(read_captured(), "\n");
    log_fields(&limit, LOG_LEVEL_INFO, "back", json_object());
    char expected[64];
    snprintf(expected, sizeof expected, " back lost_lines=%zu\n", 3000 - written);
    assert_contains(end_capture(), expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(users_text_cannot_forge_a_line),
        cmocka_unit_test(json_stays_valid_with_any_bytes_and_any_length),
        cmocka_unit_test(a_flood_of_one_kind_leaves_room_for_others),
        cmocka_unit_test(the_next_line_says_how_many_were_suppressed),
        cmocka_unit_test(a_reader_that_stalls_costs_lines_and_no_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
