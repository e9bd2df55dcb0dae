#include "proxy/core/state.h"

#include <xxhash.h>

#define CACHE_SLOTS 1024
struct row_node {
    struct keymap_node node;
    struct tally_row row;
};

void route_cache_init(struct routes *routes)
{
    *routes = (struct routes){.cache = must_calloc(CACHE_SLOTS * sizeof *routes->cache)};
}

void route_cache_free(struct routes *routes)
{
    free(routes->cache);
    keymap_free(&routes->rows);
}

struct address route_address(const struct connection *connection, struct text bytes)
{
    return (struct address){name_text(&connection->user), name_text(&connection->vhost),
                            route_exchange(bytes), route_routing_key(bytes)};
}

struct route *route_find(struct connection *connection, struct text bytes)
{
    struct engine *engine = connection->engine;
    uint64_t hash = XXH3_64bits_withSeed(bytes.bytes, bytes.size, connection->login.words[0]);
    struct route *route = &engine->routes.cache[hash % CACHE_SLOTS];
    if (route->generation == engine->route_generation &&
        store_key_equal(route->login, connection->login) &&
        text_equal((struct text){route->bytes, route->size}, bytes))
        return route;

    struct address address = route_address(connection, bytes);
    route->generation = engine->route_generation;
    route->hash = hash;
    route->login = connection->login;
    route->rule = policy_rule(engine->policy, &address);
    route->row = NULL;
    route->has_scope = false;
    unsigned scope = route->rule->scope;
    route->by_headers =
        (scope & SCOPE_HEADERS) != 0 || ((scope & SCOPE_ROUTING_KEY) != 0 &&
                                         exchange_routes_by_headers(connection, address.exchange));
    route->is_direct_reply = text_starts_with(address.routing_key, "amq.rabbitmq.reply-to");
    route->size = (uint16_t)bytes.size;
    memcpy(route->bytes, bytes.bytes, bytes.size);
    return route;
}

struct scope route_scope(const struct connection *connection, struct route *route)
{
    if (!route->has_scope) {
        struct address address =
            route_address(connection, (struct text){route->bytes, route->size});
        route->scope = identity_publish_scope(route->rule->scope, &address);
        route->has_scope = true;
    }
    return route->scope;
}

static struct tally_row *find_row(struct connection *connection, struct tally_table *table,
                                  struct text name)
{
    struct engine *engine = connection->engine;
    uint64_t vhost_hash = connection->received_scope.digest.words[0];
    struct store_key key = keymap_key(name, vhost_hash + (table == &engine->tally.queues));
    struct keymap_node *node = keymap_find(&engine->routes.rows, key);
    if (node != NULL)
        return &CONTAINER_OF(node, struct row_node, node)->row;
    if (table->row_count == TALLY_MAX_ROWS)
        return &table->overflow;

    struct row_node *added = must_calloc(sizeof *added);
    added->node.key = key;
    added->row.vhost = connection->vhost;
    name_set(&added->row.name, name);
    keymap_add(&engine->routes.rows, &added->node);
    table->rows[table->row_count++] = &added->row;
    return &added->row;
}

struct tally_row *route_row(struct connection *connection, struct route *route)
{
    if (route->row != NULL)
        return route->row;
    struct engine *engine = connection->engine;
    struct address address = route_address(connection, (struct text){route->bytes, route->size});
    if (engine->hooks.address_used != NULL)
        engine->hooks.address_used(engine->hooks.context, &address);
    route->row = find_row(connection, &engine->tally.exchanges, address.exchange);
    return route->row;
}

struct tally_row *queue_row(struct connection *connection, struct text queue)
{
    return find_row(connection, &connection->engine->tally.queues, queue);
}
