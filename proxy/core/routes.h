/* What follows from a message's address, cached so that most messages cost one comparison. */
#ifndef PROXY_CORE_ROUTES_H
#define PROXY_CORE_ROUTES_H

#include "proxy/amqp/frame.h"
#include "proxy/core/identity.h"
#include "proxy/core/keymap.h"
#include "proxy/core/tally.h"

struct connection;
struct engine;

struct route {
    uint64_t generation;
    uint64_t hash;
    struct store_key login;
    const struct rule *rule;
    struct tally_row *row; /* NULL until something is published here */
    struct scope scope;
    bool has_scope;
    bool by_headers; /* the headers decide where a message goes */
    bool is_direct_reply;
    uint16_t size;
    uint8_t bytes[2 * (1 + NAME_MAX_BYTES)];
};

struct routes {
    struct route *cache;
    struct keymap rows;
};

void route_cache_init(struct routes *routes);
void route_cache_free(struct routes *routes);

/* `bytes` is an envelope's route. The result lasts until the next call. */
struct route *route_find(struct connection *connection, struct text bytes);
struct scope route_scope(const struct connection *connection, struct route *route);
struct tally_row *route_row(struct connection *connection, struct route *route);
struct address route_address(const struct connection *connection, struct text bytes);

struct tally_row *queue_row(struct connection *connection, struct text queue);

#endif
