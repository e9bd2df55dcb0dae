#include "proxy/amqp/table.h"
#include "proxy/core/state.h"

#include <xxhash.h>

#define CACHE_SLOTS 1024
/* Past this many, every exchange is taken to route by headers, which can only miss duplicates. */
#define MAX_HEADER_EXCHANGES 65536

#define MAX_LINKS 16384

/* Under the key of the exchange that `source` is bound to, or names as its alternate. */
struct link {
    struct keymap_node node;
    struct store_key source;
};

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
    keymap_free(&routes->header_exchanges);
    keymap_free(&routes->links);
    keymap_free(&routes->rows);
}

static struct store_key header_exchange_key(const struct connection *connection, struct text name)
{
    return identity_narrow(connection->received_scope, text_of("exchange"), name).digest;
}

static bool routes_by_headers(const struct connection *connection, struct text exchange)
{
    const struct keymap *known = &connection->engine->routes.header_exchanges;
    return text_is(exchange, "amq.headers") || text_is(exchange, "amq.match") ||
           known->count == MAX_HEADER_EXCHANGES ||
           (known->count > 0 &&
            keymap_find(known, header_exchange_key(connection, exchange)) != NULL);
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
        (scope & SCOPE_HEADERS) != 0 ||
        ((scope & SCOPE_ROUTING_KEY) != 0 && routes_by_headers(connection, address.exchange));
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

static bool declares_routing_by_headers(const struct exchange_declaration *declaration)
{
    struct text arguments = declaration->arguments;
    return text_is(declaration->type, "headers") ||
           text_is(table_find(arguments, "x-delayed-type").value, "headers") ||
           table_find(arguments, "hash-header").type != 0;
}

void engine_add_header_exchange(struct engine *engine, struct store_key key)
{
    if (engine->routes.header_exchanges.count == MAX_HEADER_EXCHANGES)
        return;
    struct keymap_node *node = must_calloc(sizeof *node);
    node->key = key;
    keymap_add(&engine->routes.header_exchanges, node);
    engine->route_generation++;
}

/* Also learns it of every exchange that leads there. */
static void learn(struct engine *engine, struct store_key key)
{
    struct routes *routes = &engine->routes;
    for (struct keymap_node *due = NULL;;) {
        if (routes->header_exchanges.count < MAX_HEADER_EXCHANGES &&
            keymap_find(&routes->header_exchanges, key) == NULL) {
            engine_add_header_exchange(engine, key);
            if (engine->hooks.header_exchange_learned != NULL)
                engine->hooks.header_exchange_learned(engine->hooks.context, key);
        }
        for (struct keymap_node *node; (node = keymap_find(&routes->links, key)) != NULL;) {
            keymap_remove(&routes->links, node);
            node->next = due;
            due = node;
        }
        if (due == NULL)
            return;
        struct link *link = CONTAINER_OF(due, struct link, node);
        due = due->next;
        key = link->source;
        free(link);
    }
}

static void note_link(struct connection *connection, struct text source, struct text destination)
{
    struct keymap *links = &connection->engine->routes.links;
    struct link link = {.node.key = header_exchange_key(connection, destination),
                        .source = header_exchange_key(connection, source)};
    for (struct keymap_node *node = keymap_find(links, link.node.key); node != NULL;
         node = keymap_find_next(node)) {
        if (store_key_equal(CONTAINER_OF(node, struct link, node)->source, link.source))
            return;
    }
    /* With no room to remember the link, counting the headers can only miss duplicates. */
    if (routes_by_headers(connection, destination) || links->count == MAX_LINKS) {
        learn(connection->engine, link.source);
        return;
    }
    struct link *kept = must_calloc(sizeof *kept);
    *kept = link;
    keymap_add(links, &kept->node);
}

void routes_learn(struct connection *connection, const struct frame *frame)
{
    struct exchange_declaration declaration;
    struct text destination;
    struct text source;
    if (frame_method(frame) == AMQP_EXCHANGE_BIND_METHOD) {
        if (decode_exchange_bind(frame, &destination, &source))
            note_link(connection, source, destination);
        return;
    }
    if (!decode_exchange_declare(frame, &declaration) ||
        routes_by_headers(connection, declaration.name))
        return;
    destination = table_find(declaration.arguments, "alternate-exchange").value;
    if (declares_routing_by_headers(&declaration))
        learn(connection->engine, header_exchange_key(connection, declaration.name));
    else if (destination.size > 0)
        note_link(connection, declaration.name, destination);
}
