#include "proxy/amqp/properties.h"
#include "proxy/amqp/table.h"
#include "proxy/core/claims.h"
#include "proxy/core/received.h"
#include "proxy/core/retries.h"
#include "proxy/core/state.h"

#include <xxhash.h>

/* What is needed only while a message is being described. */
struct reading {
    struct connection *connection;
    struct route *route;
    struct properties properties;
    const struct frames *body;
    struct key_batch *keys;
    bool needs_body;

    /* From one pass over the headers. */
    struct text cc;
    struct text bcc;
    struct field id_header;
    uint64_t ttl_ms;
    bool bypass;
    bool delayed;
    bool from_stream;
    bool is_retry;
};

static struct text optional_text(const char *string)
{
    return string == NULL ? (struct text){0} : text_of(string);
}

static bool is_named(const struct field *field, struct text name)
{
    return name.size > 0 && text_equal(field->name, name);
}

/* Only a client's tables are refused. A delivery that was would come back for ever. */
static enum table_status scan_headers(struct reading *reading, bool strict)
{
    const struct rule *rule = reading->route->rule;
    struct text id_header = optional_text(rule->id.kind == ID_HEADER ? rule->id.header : NULL);
    struct text ttl_header = optional_text(rule->ttl_header);
    struct text bypass_header = reading->connection->engine->bypass_header;
    struct reader table = reader_of(reading->properties.headers);

    for (struct field field; table_next(&table, &field);) {
        if (strict && field_is_nested(&field)) {
            enum table_status status = field_check(&field);
            if (status != TABLE_OK)
                return status;
        }
        if (text_is(field.name, "CC") && reading->cc.bytes == NULL)
            reading->cc = field.value;
        if (text_is(field.name, "BCC") && reading->bcc.bytes == NULL)
            reading->bcc = field.value;
        reading->delayed |= text_is(field.name, "x-delay");
        reading->from_stream |= text_is(field.name, "x-stream-offset");
        reading->is_retry |= text_is(field.name, RETRY_HEADER);
        reading->bypass |= is_named(&field, bypass_header) && field_is_true(&field);
        if (is_named(&field, id_header) && reading->id_header.type == 0)
            reading->id_header = field;
        uint64_t ttl_ms;
        if (is_named(&field, ttl_header) && field_number(&field, &ttl_ms))
            reading->ttl_ms = ttl_ms;
    }
    return table.failed && strict ? TABLE_MALFORMED : TABLE_OK;
}

static bool next_body_piece(void *context, struct text *piece)
{
    struct frame frame;
    if (!frames_next(context, &frame))
        return false;
    *piece = frame_payload(&frame);
    return true;
}

static bool body_is_too_large(const struct reading *reading)
{
    return reading->properties.body_size > reading->connection->engine->policy->limits.max_body;
}

static struct text read_body_id(struct reading *reading, char space[BODY_ID_SIZE])
{
    if (reading->properties.body_size == 0 || body_is_too_large(reading))
        return (struct text){0};
    if (reading->body == NULL) {
        reading->needs_body = true;
        return (struct text){0};
    }
    struct frames body = *reading->body;
    return identity_body_id(next_body_piece, &body, space);
}

static inline struct text read_id(struct reading *reading, const struct id_source *source,
                                  char space[BODY_ID_SIZE])
{
    if (source->kind == ID_MESSAGE_ID)
        return reading->properties.message_id;
    if (source->kind == ID_CORRELATION_ID)
        return reading->properties.correlation_id;
    if (source->kind == ID_BODY)
        return read_body_id(reading, space);
    if (source == &reading->route->rule->id)
        return field_text(&reading->id_header, space);
    struct field field = table_find(reading->properties.headers, source->header);
    return field_text(&field, space);
}

static enum reason reason_not_to_judge(const struct reading *reading)
{
    const struct rule *rule = reading->route->rule;
    if (rule->mode == MODE_OFF)
        return REASON_OFF;
    if (reading->bypass)
        return REASON_BYPASS;
    return rule->id.kind == ID_BODY && body_is_too_large(reading) ? REASON_TOO_LARGE : REASON_FIRST;
}

static void read_own_id(struct reading *reading, struct message *message)
{
    message->id = read_id(reading, &reading->route->rule->id, message->id_space);
    if (message->id.size == 0 && message->reason == REASON_FIRST)
        message->reason = REASON_NO_ID;
}

static struct scope published_scope(const struct reading *reading)
{
    struct scope scope = route_scope(reading->connection, reading->route);
    if (reading->route->by_headers)
        return identity_narrow(scope, text_of("headers"), reading->properties.headers);
    if ((reading->route->rule->scope & SCOPE_ROUTING_KEY) == 0)
        return scope;
    if (reading->cc.size > 0)
        scope = identity_narrow(scope, text_of("CC"), reading->cc);
    return reading->bcc.size > 0 ? identity_narrow(scope, text_of("BCC"), reading->bcc) : scope;
}

static void add_received_key(const struct reading *reading, struct message *message, struct text id)
{
    if (id.size > 0)
        key_batch_add(reading->keys, reading->connection->received_scope, id,
                      &message->received_keys[message->received_key_count++]);
}

/* A message can be published again on a route that takes its id from elsewhere, so the ids of all
 * sources count as received. */
static void add_received_keys(struct reading *reading, struct message *message, bool all_sources)
{
    const struct engine *engine = reading->connection->engine;
    add_received_key(reading, message, message->id);
    message->has_own_key = message->received_key_count > 0;
    if (!all_sources || engine->marked_source_count == 1)
        return;
    for (size_t i = 0; i < engine->marked_source_count; i++) {
        char space[BODY_ID_SIZE];
        const struct id_source *source = &engine->marked_sources[i];
        if (message->received_key_count < POLICY_MAX_ID_SOURCES &&
            !id_source_equal(*source, reading->route->rule->id))
            add_received_key(reading, message, read_id(reading, source, space));
    }
}

/* Never 0. A body is left out, so that a return can be matched before its body has come. */
static void set_return_match(const struct reading *reading, struct message *message)
{
    bool by_id = message->reason == REASON_FIRST && reading->route->rule->id.kind != ID_BODY;
    uint64_t seed = reading->route->hash + 2 * message->body_size + reading->bypass;
    message->publish.return_match =
        XXH3_64bits_withSeed(message->id.bytes, by_id ? message->id.size : 0, seed) | 1;
    message->publish.policy_generation = reading->connection->engine->policy_generation;
}

static uint64_t headers_digest(const struct reading *reading)
{
    struct text headers = reading->properties.headers;
    return headers.size == 0 ? 0 : XXH3_64bits(headers.bytes, headers.size) & DETAIL_HEADERS;
}

static void describe_publish(struct reading *reading, struct message *message)
{
    const struct engine *engine = reading->connection->engine;
    bool filters = engine->policy->consume_queue_count > 0;
    bool may_be_received = engine->marked_source_count > 0 && received_any(reading->connection);
    message->row = route_row(reading->connection, reading->route);
    if (message->reason == REASON_FIRST || (filters && may_be_received))
        read_own_id(reading, message);
    if (may_be_received)
        add_received_keys(reading, message, filters);
    if (message->reason == REASON_FIRST || message->envelope.mandatory)
        set_return_match(reading, message);
    if (message->reason != REASON_FIRST)
        return;

    key_batch_add(reading->keys, published_scope(reading), message->id, &message->key);
    message->headers_digest = headers_digest(reading);
    message->publish.route_hash = reading->route->hash;
    message->publish.drop_republishes = reading->route->rule->drop_republishes;
    message->publish.false_returns = reading->delayed || reading->route->is_direct_reply;
}

static void describe_return(struct reading *reading, struct message *message)
{
    if (reading->route->rule->id.kind != ID_BODY)
        read_own_id(reading, message);
    set_return_match(reading, message);
}

static void describe_delivery(struct channel *channel, struct reading *reading,
                              struct message *message)
{
    const struct engine *engine = reading->connection->engine;
    message->delivery.consumer = consumer_key(&message->envelope);
    const struct consumer *consumer = consumer_find(channel, message);
    message->delivery.no_ack = consumer != NULL && consumer->no_ack;
    message->delivery.drains_queue = consumer != NULL && consumer->drains_queue;
    if (engine->marked_source_count == 0)
        return;

    read_own_id(reading, message);
    add_received_keys(reading, message, true);
    bool filtered = consumer != NULL && consumer->row != NULL && !reading->from_stream &&
                    !transaction_is_native(&channel->transaction);
    if (filtered)
        message->row = consumer->row;
    if (message->reason != REASON_FIRST)
        return;
    message->delivery.carries_retry_mark = reading->is_retry;
    if (filtered)
        key_batch_add(reading->keys, consumer->scope, message->id, &message->key);
    if (engine->claims.count > 0 || store_may_hold(engine->store, STORE_PUBLISHED)) {
        key_batch_add(reading->keys, published_scope(reading), message->id,
                      &message->delivery.published_key);
        message->delivery.has_published_key = true;
    }
}

enum description message_describe(struct channel *channel, const struct frame *method,
                                  const struct frame *header, const struct frames *body,
                                  struct key_batch *keys, struct message *message)
{
    memset(message, 0, offsetof(struct message, received_keys));
    if (!decode_envelope(method, &message->envelope))
        return DESCRIPTION_MALFORMED;
    bool is_publish = message->envelope.method == AMQP_BASIC_PUBLISH_METHOD;
    struct reading reading = {
        .connection = channel->connection, .body = body, .keys = keys, .ttl_ms = UINT64_MAX};
    if (!decode_properties(header, &reading.properties)) {
        if (is_publish)
            return DESCRIPTION_MALFORMED;
        reading.properties = (struct properties){.body_size = header_body_size(header)};
    }
    reading.route = route_find(channel->connection, message->envelope.route);
    enum table_status status =
        reading.properties.headers.size > 0 ? scan_headers(&reading, is_publish) : TABLE_OK;
    if (status != TABLE_OK)
        return status == TABLE_TOO_DEEP ? DESCRIPTION_TOO_DEEP : DESCRIPTION_MALFORMED;

    const struct rule *rule = reading.route->rule;
    message->body_size = reading.properties.body_size;
    message->rule_window_ms = rule->window_ms;
    message->window_ms = min_u64(rule->window_ms, reading.ttl_ms);
    message->observe = rule->mode == MODE_OBSERVE;
    message->reason = reason_not_to_judge(&reading);
    if (is_publish)
        describe_publish(&reading, message);
    else if (message->envelope.method == AMQP_BASIC_RETURN_METHOD)
        describe_return(&reading, message);
    else
        describe_delivery(channel, &reading, message);
    return reading.needs_body ? DESCRIPTION_NEEDS_BODY : DESCRIBED;
}

void message_report_duplicate(struct channel *channel, const struct message *message)
{
    struct connection *connection = channel->connection;
    struct engine *engine = connection->engine;
    bool is_publish = message->envelope.method == AMQP_BASIC_PUBLISH_METHOD;
    if (is_publish)
        tally_count_age(&engine->tally, message->age_ms);
    if (!message->observe) {
        message->row->dropped++;
        message->row->dropped_bytes += message->body_size;
    }
    if (engine->hooks.dropped == NULL)
        return;

    struct drop drop = {.address = route_address(connection, message->envelope.route),
                        .id = message->id,
                        .key = message->key,
                        .client = connection->client,
                        .age_ms = message->age_ms,
                        .body_size = message->body_size,
                        .observed = message->observe};
    if (!is_publish) {
        const struct consumer *consumer = consumer_find(channel, message);
        drop.queue = name_text(consumer != NULL ? &consumer->queue : &message->row->name);
    }
    engine->hooks.dropped(engine->hooks.context, &drop);
}

struct claim *message_pass(struct channel *channel, struct message *message)
{
    /* Whether such a copy would have been dropped is counted when both are settled. */
    bool observed_early =
        message->observe && message->outcome == REASON_UNSURE && message->blocker != NULL;
    if (message->outcome == REASON_OBSERVED)
        message->row->would_drop++;
    if (message->outcome == REASON_OBSERVED || observed_early)
        message_report_duplicate(channel, message);
    message->row->forwarded[observed_early ? REASON_OBSERVED : message->outcome]++;
    return claim_for_passing(channel, message);
}
