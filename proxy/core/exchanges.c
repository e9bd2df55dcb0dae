#include "proxy/amqp/table.h"
#include "proxy/core/state.h"

/* Past this many, every exchange is taken to route by headers, which can only miss duplicates. */
#define MAX_HEADER_EXCHANGES 65536

#define MAX_LINKS 16384

/* Under the key of the exchange that `source` is bound to, or names as its alternate. */
struct link {
    struct keymap_node node;
    struct store_key source;
};

void exchanges_free(struct exchanges *exchanges)
{
    keymap_free(&exchanges->by_headers);
    keymap_free(&exchanges->links);
}

static struct store_key header_exchange_key(const struct connection *connection, struct text name)
{
    return identity_narrow(connection->received_scope, text_of("exchange"), name).digest;
}

bool exchange_routes_by_headers(const struct connection *connection, struct text exchange)
{
    const struct keymap *known = &connection->engine->exchanges.by_headers;
    return text_is(exchange, "amq.headers") || text_is(exchange, "amq.match") ||
           known->count == MAX_HEADER_EXCHANGES ||
           (known->count > 0 &&
            keymap_find(known, header_exchange_key(connection, exchange)) != NULL);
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
    if (engine->exchanges.by_headers.count == MAX_HEADER_EXCHANGES)
        return;
    struct keymap_node *node = must_calloc(sizeof *node);
    node->key = key;
    keymap_add(&engine->exchanges.by_headers, node);
    engine->route_generation++;
}

/* Also learns it of every exchange that leads there. */
static void learn(struct engine *engine, struct store_key key)
{
    struct exchanges *exchanges = &engine->exchanges;
    for (struct keymap_node *due = NULL;;) {
        if (exchanges->by_headers.count < MAX_HEADER_EXCHANGES &&
            keymap_find(&exchanges->by_headers, key) == NULL) {
            engine_add_header_exchange(engine, key);
            if (engine->hooks.header_exchange_learned != NULL)
                engine->hooks.header_exchange_learned(engine->hooks.context, key);
        }
        for (struct keymap_node *node; (node = keymap_find(&exchanges->links, key)) != NULL;) {
            keymap_remove(&exchanges->links, node);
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
    struct keymap *links = &connection->engine->exchanges.links;
    struct link link = {.node.key = header_exchange_key(connection, destination),
                        .source = header_exchange_key(connection, source)};
    for (struct keymap_node *node = keymap_find(links, link.node.key); node != NULL;
         node = keymap_find_next(node)) {
        if (store_key_equal(CONTAINER_OF(node, struct link, node)->source, link.source))
            return;
    }
    /* With no room to remember the link, counting the headers can only miss duplicates. */
    if (exchange_routes_by_headers(connection, destination) || links->count == MAX_LINKS) {
        learn(connection->engine, link.source);
        return;
    }
    struct link *kept = must_calloc(sizeof *kept);
    *kept = link;
    keymap_add(links, &kept->node);
}

void exchanges_learn(struct connection *connection, const struct frame *frame)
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
        exchange_routes_by_headers(connection, declaration.name))
        return;
    destination = table_find(declaration.arguments, "alternate-exchange").value;
    if (declares_routing_by_headers(&declaration))
        learn(connection->engine, header_exchange_key(connection, declaration.name));
    else if (destination.size > 0)
        note_link(connection, declaration.name, destination);
}
