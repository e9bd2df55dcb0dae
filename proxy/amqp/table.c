#include "proxy/amqp/table.h"

#include <strings.h>

/* RabbitMQ's types, which are not quite the specification's: 's' is a 16-bit integer. */
static inline void read_value(struct reader *reader, struct field *field)
{
    static const uint8_t fixed_sizes[UINT8_MAX + 1] = {
        ['t'] = 1, ['b'] = 1, ['B'] = 1, ['s'] = 2, ['u'] = 2, ['I'] = 4, ['i'] = 4,
        ['f'] = 4, ['D'] = 5, ['l'] = 8, ['L'] = 8, ['d'] = 8, ['T'] = 8};

    field->type = read_u8(reader);
    if (field->type == 'S' || field->type == 'x' || field_is_nested(field)) {
        field->value = read_long_string(reader);
        return;
    }
    field->value = read_bytes(reader, fixed_sizes[field->type]);
    if (field->value.size == 0 && field->type != 'V')
        reader->failed = true;
}

bool table_next(struct reader *table, struct field *field)
{
    if (table->left == 0)
        return false;
    field->name = read_short_string(table);
    read_value(table, field);
    return !table->failed;
}

struct field table_find(struct text table, const char *name)
{
    struct reader reader = reader_of(table);
    struct text wanted = text_of(name);
    struct field field;
    while (table_next(&reader, &field)) {
        if (text_equal(field.name, wanted))
            return field;
    }
    return (struct field){0};
}

enum table_status field_check(const struct field *field)
{
    struct level {
        struct reader reader;
        bool has_names;
    } levels[TABLE_MAX_DEPTH - 1];
    size_t depth = 0;

    for (struct field next = *field;;) {
        if (field_is_nested(&next)) {
            if (depth == sizeof levels / sizeof *levels)
                return TABLE_TOO_DEEP;
            levels[depth++] = (struct level){reader_of(next.value), next.type == 'F'};
        }
        while (depth > 0 && levels[depth - 1].reader.left == 0)
            depth--;
        if (depth == 0)
            return TABLE_OK;
        struct level *level = &levels[depth - 1];
        if (level->has_names)
            read_short_string(&level->reader);
        read_value(&level->reader, &next);
        if (level->reader.failed)
            return TABLE_MALFORMED;
    }
}

static bool is_string(const struct field *field)
{
    return field->type == 'S' || field->type == 'x';
}

static bool read_magnitude(const struct field *field, uint64_t *magnitude, bool *negative)
{
    if (field->type == 0 || strchr("bBsuIilL", field->type) == NULL)
        return false;
    size_t size = field->value.size;
    *magnitude = load_integer(field->value.bytes, size);
    *negative = strchr("bsIl", field->type) != NULL && field->value.bytes[0] >= 0x80;
    if (*negative)
        *magnitude = -*magnitude & (UINT64_MAX >> (64 - 8 * size));
    return true;
}

struct text field_text(const struct field *field, char digits[FIELD_DIGITS])
{
    uint64_t magnitude;
    bool negative;
    if (is_string(field))
        return field->value;
    if (!read_magnitude(field, &magnitude, &negative))
        return (struct text){0};

    /* Not snprintf, which would cost more than the rest of the message. */
    size_t start = FIELD_DIGITS;
    do {
        digits[--start] = (char)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude > 0);
    if (negative)
        digits[--start] = '-';
    return (struct text){(const uint8_t *)digits + start, FIELD_DIGITS - start};
}

bool field_number(const struct field *field, uint64_t *number)
{
    bool negative;
    if (read_magnitude(field, number, &negative)) {
        *number = negative ? 0 : *number;
        return true;
    }
    if (!is_string(field) || field->value.size == 0 || field->value.size > 18)
        return false;
    *number = 0;
    for (size_t i = 0; i < field->value.size; i++) {
        uint8_t digit = field->value.bytes[i];
        if (digit < '0' || digit > '9')
            return false;
        *number = *number * 10 + (uint64_t)(digit - '0');
    }
    return true;
}

bool field_is_true(const struct field *field)
{
    struct text value = field->value;
    if (is_string(field))
        return value.size > 0 && !text_is(value, "0") &&
               !(value.size == 5 && strncasecmp((const char *)value.bytes, "false", 5) == 0);
    for (size_t i = 0; i < value.size; i++) {
        if (value.bytes[i] != 0)
            return true;
    }
    return false;
}
