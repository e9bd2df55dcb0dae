#include "tests/sim/message.h"

enum {
    OVER_TIGHT_LIMITS = 20000,
    FLOOD_BODY_SIZE = 400000,
    LARGEST_PIECE = FRAME_MAX - 8,
    DELIVERY_SHIFT = 16
};

amqp_bytes_t exchange_name(enum exchange exchange)
{
    static const char *const names[EXCHANGES] = {"", "events", "amq.headers"};
    return amqp_cstring_bytes(names[exchange]);
}

amqp_bytes_t queue_name(enum queue queue)
{
    static const char *const names[QUEUES] = {"work", "work.b", "plain", "work.stream",
                                              "amq.rabbitmq.reply-to.x"};
    return amqp_cstring_bytes(names[queue]);
}

static uint8_t draw_id(struct world *world, uint8_t usual)
{
    if (!one_in(&world->random, 8))
        return usual;
    unsigned other = below(&world->random, world->scenario.ids + 2);
    return other > world->scenario.ids ? EMPTY_ID : (uint8_t)other;
}

static void draw_odd_headers(struct headers *headers, struct random *random)
{
    headers->attempt = one_in(random, 3);
    headers->cc = one_in(random, 5) ? (uint8_t)(1 + below(random, 2)) : 0;
    headers->bcc = one_in(random, 5) ? (uint8_t)(1 + below(random, 2)) : 0;
    headers->delay = one_in(random, 8);
    headers->bypass = one_in(random, 10);
    headers->ttl = one_in(random, 8);
}

struct content content_draw(struct world *world, bool with_ids)
{
    static const uint32_t body_sizes[] = {0, 1, 5, 5, 20, 20, 20, 300, 1500};
    struct random *random = &world->random;
    struct content content = {.mandatory = one_in(random, 4)};
    content.body_pattern = (uint8_t)below(random, 2);
    content.body_size = body_sizes[below(random, COUNT(body_sizes))];
    if (strikes(world, TIGHT_LIMITS, 6))
        content.body_size = OVER_TIGHT_LIMITS;
    if (strikes(world, FLOOD, 8) || world->flooding)
        content.body_size = FLOOD_BODY_SIZE;
    if (strikes(world, MANY_ROUTES, 2))
        content.exchange = (enum exchange)below(random, EXCHANGES);
    if (strikes(world, MANY_ROUTES, 2))
        content.queue = (enum queue)below(random, QUEUES);
    if (has(world, ODD_HEADERS))
        draw_odd_headers(&content.headers, random);
    if (!with_ids)
        return content;
    uint8_t id = (uint8_t)(1 + below(random, world->scenario.ids));
    content.message_id = draw_id(world, id);
    if (has(world, ODD_RULES)) {
        content.correlation_id = draw_id(world, id);
        content.headers.id = draw_id(world, id);
    }
    return content;
}

bool content_is_returned_falsely(const struct content *content)
{
    return content->headers.delay || content->queue == REPLY_QUEUE;
}

/* Ids hold a NUL and invalid UTF-8, and differ only after them. */
static amqp_bytes_t id_bytes(char source, uint8_t id)
{
    const uint8_t bytes[] = {(uint8_t)source, 0, 0xff, id};
    return (amqp_bytes_t){id == EMPTY_ID ? 0 : sizeof bytes,
                          memcpy(arena_take(sizeof bytes), bytes, sizeof bytes)};
}

static void add_header(amqp_table_t *table, const char *name, amqp_field_value_t value)
{
    table->entries[table->num_entries++] = (amqp_table_entry_t){amqp_cstring_bytes(name), value};
}

static amqp_field_value_t number_field(int32_t number)
{
    return (amqp_field_value_t){AMQP_FIELD_KIND_I32, {.i32 = number}};
}

static amqp_field_value_t keys_field(uint8_t key)
{
    amqp_field_value_t *item = arena_take(sizeof *item);
    *item = (amqp_field_value_t){AMQP_FIELD_KIND_UTF8, {.bytes = id_bytes('k', key)}};
    return (amqp_field_value_t){AMQP_FIELD_KIND_ARRAY, {.array = {1, item}}};
}

static void add_headers(amqp_table_t *table, const struct headers *headers)
{
    if (headers->retry_mark)
        add_header(
            table, "x-dedup-retry",
            (amqp_field_value_t){AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes("true")}});
    if (headers->attempt)
        add_header(table, "x-attempt", number_field(headers->attempt));
    if (headers->cc)
        add_header(table, "CC", keys_field(headers->cc));
    if (headers->bcc)
        add_header(table, "BCC", keys_field(headers->bcc));
    if (headers->id)
        add_header(
            table, ID_HEADER_NAME,
            (amqp_field_value_t){AMQP_FIELD_KIND_UTF8, {.bytes = id_bytes('h', headers->id)}});
    if (headers->delay)
        add_header(table, "x-delay", number_field(1));
    if (headers->bypass)
        add_header(table, BYPASS_HEADER_NAME,
                   (amqp_field_value_t){AMQP_FIELD_KIND_BOOLEAN, {.boolean = 1}});
    if (headers->ttl)
        add_header(table, TTL_HEADER_NAME, number_field(SHORTEST_WINDOW_MS));
}

static amqp_bytes_t encode_header(const struct content *content, uint64_t serials, bool streamed)
{
    amqp_table_entry_t entries[9];
    amqp_basic_properties_t properties = {
        ._flags = AMQP_BASIC_TIMESTAMP_FLAG,
        .headers.entries = entries,
        .correlation_id = id_bytes('c', content->correlation_id),
        .message_id = id_bytes('m', content->message_id),
        .timestamp = serials,
    };
    add_headers(&properties.headers, &content->headers);
    if (streamed)
        add_header(&properties.headers, "x-stream-offset", number_field(0));
    if (properties.headers.num_entries > 0)
        properties._flags |= AMQP_BASIC_HEADERS_FLAG;
    if (content->correlation_id)
        properties._flags |= AMQP_BASIC_CORRELATION_ID_FLAG;
    if (content->message_id)
        properties._flags |= AMQP_BASIC_MESSAGE_ID_FLAG;
    return wire_header(&properties, content->body_size);
}

struct message *message_new(struct world *world, struct content content, unsigned vhost)
{
    if (world->message_count == MAX_MESSAGES)
        return NULL;
    struct message *message = arena_take(sizeof *message);
    message->serial = world->message_count;
    message->content = content;
    message->header = encode_header(&content, message->serial, false);
    message->vhost = vhost;
    message->begun = now(world);
    world->messages[world->message_count++] = message;

    const struct headers *headers = &content.headers;
    TRACE("  m%u: id %u (correlation %u, header %u), exchange %d, queue %d, vhost %u, attempt %u, "
          "cc %u, bcc %u, body %u/%u%s%s%s%s",
          message->serial, content.message_id, content.correlation_id, headers->id,
          content.exchange, content.queue, vhost, headers->attempt, headers->cc, headers->bcc,
          content.body_size, content.body_pattern, content.mandatory ? ", mandatory" : "",
          headers->delay ? ", delayed" : "", headers->bypass ? ", bypass" : "",
          headers->ttl ? ", ttl" : "");
    return message;
}

amqp_bytes_t message_header_from_broker(const struct message *message,
                                        const struct delivery *delivery)
{
    struct content content = message->content;
    content.headers.bcc = 0;
    content.headers.retry_mark = message->arrived_marked;
    uint64_t delivery_part = delivery ? (uint64_t)(delivery->serial + 1) << DELIVERY_SHIFT : 0;
    return encode_header(&content, delivery_part | message->serial,
                         delivery && content.queue == STREAM_QUEUE);
}

static uint8_t *body_of(const struct message *message)
{
    static uint8_t noise[FLOOD_BODY_SIZE + 1];
    if (noise[1] == 0)
        for (size_t i = 0; i < sizeof noise; i++)
            noise[i] = (uint8_t)(i % 251);
    return noise + message->content.body_pattern;
}

amqp_bytes_t message_body_piece(struct world *world, const struct message *message, uint32_t offset)
{
    uint32_t left = message->content.body_size - offset;
    uint32_t size = left < LARGEST_PIECE ? left : LARGEST_PIECE;
    if (one_in(&world->random, 4))
        size = 1 + below(&world->random, size);
    return (amqp_bytes_t){size, body_of(message) + offset};
}

void assembly_begin(struct assembly *assembly, amqp_method_number_t method, amqp_bytes_t exchange,
                    amqp_bytes_t routing_key)
{
    *assembly =
        (struct assembly){.method = method, .exchange = exchange, .routing_key = routing_key};
}

/* The one change that the proxy may make: a retry carries a mark for the other replicas. */
static bool has_retry_mark(const struct world *world, const struct message *message,
                           amqp_bytes_t header)
{
    if (!has(world, SHARED) || !has(world, FILTERED_QUEUES) || header.len == message->header.len)
        return false;
    struct content marked = message->content;
    marked.headers.retry_mark = true;
    return wire_equal(header, encode_header(&marked, message->serial, false));
}

static void add_header_frame(struct world *world, struct assembly *assembly,
                             const struct wire_frame *frame)
{
    REQUIRE(!assembly->message, "a message has two headers");
    uint64_t serial = frame->properties->timestamp & ((1 << DELIVERY_SHIFT) - 1);
    uint64_t delivery = frame->properties->timestamp >> DELIVERY_SHIFT;
    REQUIRE(serial < world->message_count && delivery <= world->delivery_count,
            "a header that nobody sent");
    struct message *message = assembly->message = world->messages[serial];
    assembly->delivery = delivery ? world->deliveries[delivery - 1] : NULL;
    REQUIRE(frame->body_size == message->content.body_size, "m%u changed size", message->serial);
    REQUIRE(wire_equal(assembly->routing_key, queue_name(message->content.queue)),
            "m%u changed its routing key", message->serial);
    if (wire_equal(assembly->exchange, amqp_cstring_bytes(AUDIT_EXCHANGE_NAME)))
        return;

    amqp_bytes_t sent = assembly->delivery ? assembly->delivery->header : message->header;
    if (assembly->method == AMQP_BASIC_RETURN_METHOD)
        sent = message_header_from_broker(message, NULL);
    if (assembly->method == AMQP_BASIC_PUBLISH_METHOD &&
        has_retry_mark(world, message, frame->payload)) {
        TRACE("  m%u carries the retry mark", message->serial);
        message->arrived_marked = true;
        sent = frame->payload;
    }
    REQUIRE(wire_equal(frame->payload, sent), "m%u changed its properties", message->serial);
    REQUIRE(wire_equal(assembly->exchange, exchange_name(message->content.exchange)),
            "m%u changed its exchange", message->serial);
}

static void add_body_frame(struct assembly *assembly, amqp_bytes_t piece)
{
    const struct message *message = assembly->message;
    REQUIRE(message, "a body frame came before its header");
    REQUIRE(piece.len <= message->content.body_size - assembly->body_done &&
                memcmp(piece.bytes, body_of(message) + assembly->body_done, piece.len) == 0,
            "m%u changed its body", message->serial);
    assembly->body_done += piece.len;
}

bool assembly_add(struct world *world, struct assembly *assembly, const struct wire_frame *frame)
{
    REQUIRE(assembly->method, "a content frame came outside a message");
    if (frame->type == AMQP_FRAME_HEADER)
        add_header_frame(world, assembly, frame);
    else
        add_body_frame(assembly, frame->payload);
    return assembly->body_done == assembly->message->content.body_size;
}
