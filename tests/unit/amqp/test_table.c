#include "proxy/amqp/table.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define TEXT(literal) ((struct text){(const uint8_t *)(literal), sizeof(literal) - 1})

/* One field, "k", of the given type and value. */
#define FIELD(literal) table_find(TEXT("\1k" literal), "k")

static void every_type_has_its_size(void **state)
{
    (void)state;
    static const struct {
        const char *types;
        size_t size;
    } groups[] = {{"V", 0}, {"tbB", 1}, {"su", 2}, {"IifSxAF", 4}, {"D", 5}, {"lLdT", 8}};
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        for (const char *type = groups[i].types; *type; type++) {
            uint8_t table[20] = {1, 'k', (uint8_t)*type};
            size_t size = 3 + groups[i].size;
            memcpy(table + size, "\1zV", 4);
            assert_int_equal(table_find((struct text){table, size + 3}, "z").type, 'V');
            assert_int_equal(table_find((struct text){table, size}, "k").type, *type);
            assert_int_equal(table_find((struct text){table, size - 1}, "k").type, 0);
        }
    }
}

static void an_unknown_type_is_malformed(void **state)
{
    (void)state;
    struct reader reader = reader_of(TEXT("\1k?\0\0\0\0"));
    struct field field;
    assert_false(table_next(&reader, &field));
    assert_true(reader.failed);
    field = FIELD("A\0\0\0\1?");
    assert_int_equal(field_check(&field), TABLE_MALFORMED);
}

static void assert_reads_as(struct field field, const char *expected)
{
    char digits[FIELD_DIGITS];
    assert_true(text_is(field_text(&field, digits), expected));
}

static void an_integer_is_the_same_id_at_any_width(void **state)
{
    (void)state;
    assert_reads_as(FIELD("b\x2a"), "42");
    assert_reads_as(FIELD("s\0\x2a"), "42");
    assert_reads_as(FIELD("l\0\0\0\0\0\0\0\x2a"), "42");
    assert_reads_as(FIELD("b\xff"), "-1");
    assert_reads_as(FIELD("B\xff"), "255");
    assert_reads_as(FIELD("s\x80\0"), "-32768");
    assert_reads_as(FIELD("u\x80\0"), "32768");
    assert_reads_as(FIELD("I\xff\xff\xff\xfe"), "-2");
    assert_reads_as(FIELD("i\xff\xff\xff\xfe"), "4294967294");
    assert_reads_as(FIELD("l\x80\0\0\0\0\0\0\0"), "-9223372036854775808");
}

static void other_types_are_no_id(void **state)
{
    (void)state;
    assert_reads_as(FIELD("t\1"), "");
    assert_reads_as(FIELD("V"), "");
    assert_reads_as(FIELD("f\x3f\x80\0\0"), "");
    assert_reads_as(FIELD("A\0\0\0\1V"), "");
}

static void only_a_true_value_is_true(void **state)
{
    (void)state;
    const struct field yes[] = {FIELD("t\1"), FIELD("I\0\0\0\1"), FIELD("S\0\0\0\3yes")};
    const struct field no[] = {FIELD("t\0"), FIELD("V"), FIELD("S\0\0\0\0"),
                               FIELD("S\0\0\0\5False"), FIELD("?")};
    for (size_t i = 0; i < sizeof yes / sizeof *yes; i++)
        assert_true(field_is_true(&yes[i]));
    for (size_t i = 0; i < sizeof no / sizeof *no; i++)
        assert_false(field_is_true(&no[i]));
}

/* The depth counts the top-level table, which holds the outermost array. */
static enum table_status check_at_depth(size_t depth)
{
    size_t inner = depth - 2;
    uint8_t *bytes = calloc(inner, 5);
    for (size_t i = 0; i < inner; i++) {
        bytes[5 * i] = 'A';
        store_integer(bytes + 5 * i + 1, 4, 5 * (inner - 1 - i));
    }
    enum table_status status =
        field_check(&(struct field){.value = {bytes, 5 * inner}, .type = 'A'});
    free(bytes);
    return status;
}

static void nesting_is_limited(void **state)
{
    (void)state;
    assert_int_equal(check_at_depth(TABLE_MAX_DEPTH), TABLE_OK);
    assert_int_equal(check_at_depth(TABLE_MAX_DEPTH + 1), TABLE_TOO_DEEP);
    assert_int_equal(check_at_depth(1000000), TABLE_TOO_DEEP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_has_its_size),
        cmocka_unit_test(an_unknown_type_is_malformed),
        cmocka_unit_test(an_integer_is_the_same_id_at_any_width),
        cmocka_unit_test(other_types_are_no_id),
        cmocka_unit_test(only_a_true_value_is_true),
        cmocka_unit_test(nesting_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
