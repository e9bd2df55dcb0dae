/* The kinds of value that options take. */
#ifndef PROXY_OPS_VALUES_H
#define PROXY_OPS_VALUES_H

#include "proxy/ops/settings.h"

struct value {
    const struct value_type *type;
    struct settings *settings;
    char *text; /* trimmed; a copy that the settings own, so a parser may cut it up and keep it */
    void *field;
};

/* On false, `takes` completes the sentence "This option takes ...". */
typedef bool value_parser(const struct value *value, struct problem *takes);

struct value_type {
    value_parser *parse;
    uint64_t min;
    uint64_t max;
    const char *const *choices;
    bool repeats; /* values add up, and the field is their count */
};

value_parser value_duration, value_size, value_count;
value_parser value_choice, value_republish, value_id_source, value_scope;
value_parser value_string; /* an empty one is NULL */
value_parser value_queue_patterns;
value_parser value_address, value_address_or_off, value_upstreams, value_redis_url;

/* In the order of enum id_kind, and of the bits of enum scope_part. Each ends with NULL. */
extern const char *const id_kind_names[];
extern const char *const scope_part_names[];

/* In place. */
char *trim(char *text);

struct endpoint_name {
    char text[272];
};

struct endpoint_name endpoint_name(const struct endpoint *endpoint);

#endif
