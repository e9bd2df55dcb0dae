/* Durations, sizes and counts as people write them. Letter case and spaces don't matter. */
#ifndef PROXY_OPS_UNITS_H
#define PROXY_OPS_UNITS_H

#include "proxy/amqp/text.h"

#define SECOND_MS UINT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

struct quantity {
    char text[48];
};

MUST_USE bool parse_duration(const char *text, uint64_t *ms);
MUST_USE bool parse_size(const char *text, uint64_t *bytes);
MUST_USE bool parse_count(const char *text, uint64_t *count);

/* Exact, in the form that the parsers take. */
struct quantity format_duration(uint64_t ms);
struct quantity format_size(uint64_t bytes);
struct quantity format_count(uint64_t count);

#endif
