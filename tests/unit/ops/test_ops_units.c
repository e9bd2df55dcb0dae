#include "proxy/ops/units.h"
#include "tests/unit/ops/support.h"

struct example {
    const char *text;
    uint64_t value;
};

static void assert_parses(bool (*parse)(const char *, uint64_t *), const struct example *examples,
                          const char *const *refused)
{
    uint64_t value;
    for (; examples->text != NULL; examples++) {
        assert_true(parse(examples->text, &value));
        assert_int_equal(value, examples->value);
    }
    for (; *refused != NULL; refused++)
        if (parse(*refused, &value))
            fail_msg("accepted \"%s\"", *refused);
}

static void durations_need_units(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"500ms", 500},    {"90s", 90000},         {"1h30m", 5400000}, {"7d", 604800000},
        {"1.5h", 5400000}, {"1H 30 MIN", 5400000}, {"0s", 0},          {NULL, 0}};
    static const char *const refused[] = {"",
                                          "600",
                                          "0",
                                          "1h30",
                                          "-5s",
                                          "s",
                                          "5x",
                                          "1,5h",
                                          "0.5ms",
                                          "1e3s",
                                          "99999999999999999999s",
                                          "999999999999999999d",
                                          "18000000000000000000ms18000000000000000000ms",
                                          NULL};
    assert_parses(parse_duration, examples, refused);
}

static void sizes_take_binary_and_decimal_units(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"4096", 4096},     {"16MiB", 16 << 20}, {"64 kib", 65536}, {"1Gi", 1 << 30},
        {"10MB", 10000000}, {"0.5MiB", 1 << 19}, {NULL, 0}};
    static const char *const refused[] = {"", "16m", "MiB", "1MiB1KiB", "1.000", "-1", NULL};
    assert_parses(parse_size, examples, refused);
}

static void counts_are_plain_digits(void **state)
{
    (void)state;
    static const struct example examples[] = {{"10000000", 10000000}, {"010", 10}, {NULL, 0}};
    static const char *const refused[] = {"10.000", "10,000", "10 000", "1e6", "0x10", "5k", NULL};
    assert_parses(parse_count, examples, refused);
}

static void what_is_printed_parses_back(void **state)
{
    (void)state;
    assert_string_equal(format_duration(5400001).text, "1h30m1ms");
    assert_string_equal(format_size(16 * MIB).text, "16MiB");
    for (uint64_t value = 0; value < 1000 * DAY_MS; value = value * 3 / 2 + 1) {
        uint64_t parsed;
        assert_true(parse_duration(format_duration(value).text, &parsed) && parsed == value);
        assert_true(parse_size(format_size(value).text, &parsed) && parsed == value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_need_units),
        cmocka_unit_test(sizes_take_binary_and_decimal_units),
        cmocka_unit_test(counts_are_plain_digits),
        cmocka_unit_test(what_is_printed_parses_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
