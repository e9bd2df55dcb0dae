#include "proxy/ops/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

struct unit {
    const char *name;
    uint64_t scale;
};

/* Each list starts with the spellings to print, from the largest down to 1. */
static const struct unit time_units[] = {
    {"d", DAY_MS}, {"h", HOUR_MS},     {"m", MINUTE_MS},   {"s", SECOND_MS},
    {"ms", 1},     {"min", MINUTE_MS}, {"sec", SECOND_MS}, {NULL, 0},
};
static const struct unit size_units[] = {
    {"GiB", GIB}, {"MiB", MIB},       {"KiB", KIB},    {"B", 1},     {"Gi", GIB}, {"Mi", MIB},
    {"Ki", KIB},  {"GB", 1000000000}, {"MB", 1000000}, {"kB", 1000}, {"", 1},     {NULL, 0},
};
static const struct unit no_units[] = {{"", 1}, {NULL, 0}};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

/* Reads "1.5" as 15 with a divisor of 10. */
static bool read_decimal(const char **cursor, uint64_t *digits, uint64_t *divisor)
{
    const char *at = *cursor;
    if (!isdigit((unsigned char)*at))
        return false;
    *digits = 0;
    *divisor = 1;
    for (bool fraction = false; isdigit((unsigned char)*at) || (*at == '.' && !fraction); at++) {
        if (*at == '.') {
            fraction = true;
            continue;
        }
        if (*digits >= UINT64_MAX / 10 || *divisor >= UINT64_MAX / 10)
            return false;
        *digits = *digits * 10 + (uint64_t)(*at - '0');
        *divisor *= fraction ? 10 : 1;
    }
    *cursor = skip_spaces(at);
    return true;
}

static const struct unit *read_unit(const char **cursor, const struct unit *units)
{
    size_t length = 0;
    while (isalpha((unsigned char)(*cursor)[length]))
        length++;
    for (const struct unit *unit = units; unit->name != NULL; unit++) {
        if (strlen(unit->name) == length && strncasecmp(*cursor, unit->name, length) == 0) {
            *cursor = skip_spaces(*cursor + length);
            return unit;
        }
    }
    return NULL;
}

static bool read_term(const char **cursor, const struct unit *units, uint64_t *value)
{
    uint64_t digits;
    uint64_t divisor;
    *cursor = skip_spaces(*cursor);
    if (!read_decimal(cursor, &digits, &divisor))
        return false;
    const struct unit *unit = read_unit(cursor, units);
    if (unit == NULL || __builtin_mul_overflow(digits, unit->scale, value))
        return false;
    /* "10.000" is ten to some people and ten thousand to others. */
    if (divisor > 1 && unit->scale == 1)
        return false;
    *value /= divisor;
    return true;
}

bool parse_duration(const char *text, uint64_t *ms)
{
    *ms = 0;
    do {
        uint64_t term;
        if (!read_term(&text, time_units, &term) || __builtin_add_overflow(*ms, term, ms))
            return false;
    } while (*text != '\0');
    return true;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    return read_term(&text, size_units, bytes) && *text == '\0';
}

bool parse_count(const char *text, uint64_t *count)
{
    return read_term(&text, no_units, count) && *text == '\0';
}

struct quantity format_duration(uint64_t ms)
{
    struct quantity quantity = {"0s"};
    size_t length = 0;
    for (const struct unit *unit = time_units; ms > 0; unit++) {
        if (ms >= unit->scale)
            length += (size_t)snprintf(quantity.text + length, sizeof quantity.text - length,
                                       "%" PRIu64 "%s", ms / unit->scale, unit->name);
        ms %= unit->scale;
    }
    return quantity;
}

static struct quantity format_in_one_unit(uint64_t value, const struct unit *unit)
{
    while (unit->scale > 1 && (value == 0 || value % unit->scale != 0))
        unit++;
    struct quantity quantity;
    snprintf(quantity.text, sizeof quantity.text, "%" PRIu64 "%s", value / unit->scale, unit->name);
    return quantity;
}

struct quantity format_size(uint64_t bytes)
{
    return format_in_one_unit(bytes, size_units);
}

struct quantity format_count(uint64_t count)
{
    return format_in_one_unit(count, no_units);
}
