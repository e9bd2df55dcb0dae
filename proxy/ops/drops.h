/* The most recent drops, in memory. */
#ifndef PROXY_OPS_DROPS_H
#define PROXY_OPS_DROPS_H

#include "proxy/core/engine.h"

#include <jansson.h>

#define MAX_RECENT_DROPS 128

struct drops;

struct past_drop {
    struct drop drop; /* its texts last until the next drops_add */
    uint64_t wall_ms;
    bool id_truncated; /* to NAME_MAX_BYTES; only a header can be longer */
};

struct drops *drops_new(void);
void drops_free(struct drops *drops);

/* Allocates nothing: it is on the path of every duplicate. */
void drops_add(struct drops *drops, const struct drop *drop);

size_t drops_count(const struct drops *drops);

/* 0 is the newest. */
struct past_drop drops_get(const struct drops *drops, size_t index);

/* The id, route, client and age, as the log and the commands show them. */
json_t *drop_to_json(const struct past_drop *past);

/* Oldest first, each with its time. With an `id`, only that id's. */
json_t *drops_to_json(const struct drops *drops, const struct text *id);

bool past_drop_has_id(const struct past_drop *past, struct text id);

/* Adds a queue's names, or else the address's. */
void describe_place(json_t *object, const struct address *address, struct text queue);

#endif
