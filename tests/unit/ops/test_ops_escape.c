#include "proxy/ops/escape.h"
#include "tests/unit/ops/support.h"

static void assert_spelling(const char *bytes, const char *expected)
{
    char spelling[64];
    escape(text_of(bytes), spelling, sizeof spelling);
    assert_string_equal(spelling, expected);
}

static void printable_text_stands_for_itself(void **state)
{
    (void)state;
    assert_spelling("App\\Order \"é\" 注文 🐇", "App\\Order \"é\" 注文 🐇");
}

static void other_bytes_become_hex(void **state)
{
    (void)state;
    assert_spelling("\n\x1b\x7f\xff", "\\x0a\\x1b\\x7f\\xff");
    assert_spelling("\\xff", "\\x5cxff");
    assert_spelling("\xc0\x80", "\\xc0\\x80");
    assert_spelling("\xc2\x9b", "\\xc2\\x9b");
    assert_spelling("\xed\xa0\x80", "\\xed\\xa0\\x80");
    assert_spelling("\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80");
    assert_spelling("\xe6\xb3", "\\xe6\\xb3");
}

static void a_short_buffer_gets_whole_characters(void **state)
{
    (void)state;
    char spelling[6];
    assert_int_equal(escape(text_of("注文"), spelling, sizeof spelling), 3);
    assert_string_equal(spelling, "注");
}

static void any_bytes_give_valid_json_and_come_back(void **state)
{
    (void)state;
    static const uint8_t awkward[] = {'\\', 'x',  '5',  'c',  0,    '\n', 0xc3, 0xa9,
                                      0xed, 0xa0, 0x80, 0xf0, 0xf4, 0x90, 0xe2, 0xa8};
    unsigned seed = 1;
    for (int round = 0; round < 50000; round++) {
        uint8_t bytes[8];
        struct text text = {bytes, (size_t)rand_r(&seed) % (sizeof bytes + 1)};
        for (size_t i = 0; i < text.size; i++)
            bytes[i] = awkward[(size_t)rand_r(&seed) % sizeof awkward];
        json_t *string = escape_to_json(text);
        assert_non_null(string);
        char *spelling = strdup(json_string_value(string));
        assert_true(text_equal(unescape(spelling), text));
        free(spelling);
        json_decref(string);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printable_text_stands_for_itself),
        cmocka_unit_test(other_bytes_become_hex),
        cmocka_unit_test(a_short_buffer_gets_whole_characters),
        cmocka_unit_test(any_bytes_give_valid_json_and_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
