/* Field tables, walked in place. rabbitmq-c's decoder recurses without limit, so a peer's tables
 * never go through it. */
#ifndef PROXY_AMQP_TABLE_H
#define PROXY_AMQP_TABLE_H

#include "proxy/amqp/reader.h"

#define TABLE_MAX_DEPTH 128

struct field {
    struct text name;
    struct text value; /* without its length prefix */
    uint8_t type;      /* 0 for a field that is absent */
};

/* Reads the next field of a table. False at the end, or with `failed` set if it is malformed. */
MUST_USE bool table_next(struct reader *table, struct field *field);

/* The first field of that name. */
struct field table_find(struct text table, const char *name);

enum table_status {
    TABLE_OK,
    TABLE_MALFORMED,
    TABLE_TOO_DEEP
};

/* Checks whatever is nested inside a field of a top-level table. */
MUST_USE enum table_status field_check(const struct field *field);

static inline bool field_is_nested(const struct field *field)
{
    return field->type == 'F' || field->type == 'A';
}

#define FIELD_DIGITS 21

/* A string as it is, an integer in decimal (written to `digits`), and nothing for other types. */
struct text field_text(const struct field *field, char digits[FIELD_DIGITS]);

/* An integer, or a string of digits. A negative integer reads as 0. */
MUST_USE bool field_number(const struct field *field, uint64_t *number);

/* False for an absent field, void, false, 0, "", "0" and "false". */
bool field_is_true(const struct field *field);

#endif
