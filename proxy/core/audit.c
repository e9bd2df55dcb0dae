#include "proxy/amqp/properties.h"
#include "proxy/core/state.h"

#define MAX_AUDIT_BODY ((uint64_t)1024 * 1024)
/* Past this the audit queue is not keeping up, and must not slow the application. */
#define MAX_UNCONFIRMED 16384
#define RETRY_MS 5000
/* RabbitMQ's words for a user's limit and a node's. Its close names no method. */
#define TOO_MANY_CHANNELS "NOT_ALLOWED - number of channels"

static void emit(struct connection *connection, amqp_method_number_t method, void *fields)
{
    struct frame_space space;
    outbox_copy(&connection->outboxes[BROKER],
                frame_encode_method(&space, connection->audit.channel, method, fields));
}

bool audit_wants(struct connection *connection, const struct message *message)
{
    if (connection->engine->policy->audit_exchange == NULL)
        return false;
    bool fits = message->body_size <= MAX_AUDIT_BODY && !connection->budget.tight;
    connection->engine->tally.audit_failures += !fits;
    return fits;
}

/* Clients count up from 1, so the highest free number is the least likely to be asked for. */
static bool open_channel(struct connection *connection)
{
    struct audit *audit = &connection->audit;
    if (audit->channel != 0)
        return !audit->closing;
    if (connection->engine->now_ms < audit->retry_ms || connection->engine->audit_lacks_room)
        return false;
    uint16_t number =
        connection->tuning.channel_max != 0 ? connection->tuning.channel_max : UINT16_MAX;
    while (number > 0 && connection_channel(connection, number) != NULL)
        number--;
    audit->channel = number;
    if (number == 0)
        return false;
    emit(connection, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){amqp_cstring_bytes("")});
    emit(connection, AMQP_CONFIRM_SELECT_METHOD, &(amqp_confirm_select_t){.nowait = 1});
    return true;
}

static bool send_copy(struct connection *connection, struct frames frames)
{
    struct audit *audit = &connection->audit;
    struct outbox *outbox = &connection->outboxes[BROKER];
    const char *exchange = connection->engine->policy->audit_exchange;
    struct frame method;
    struct frame header;
    struct envelope envelope;
    if (exchange == NULL || connection->closing || !frames_next(&frames, &method) ||
        !frames_next(&frames, &header) || !decode_envelope(&method, &envelope) ||
        audit->unconfirmed.open_count == MAX_UNCONFIRMED || !open_channel(connection))
        return false;
    struct header_edit edit = {audit->channel, "x-dedup-exchange", route_exchange(envelope.route),
                               .detached = true};
    size_t header_size = edited_header_size(&header, &edit);
    if (!connection_frame_fits(connection, header_size))
        return false;

    emit(connection, AMQP_BASIC_PUBLISH_METHOD,
         &(amqp_basic_publish_t){.exchange = amqp_cstring_bytes(exchange),
                                 .routing_key =
                                     text_as_amqp_bytes(route_routing_key(envelope.route))});
    uint8_t *copy = must_realloc(NULL, header_size);
    outbox_copy(outbox, edit_header(&header, &edit, copy));
    free(copy);
    for (struct frame body; frames_next(&frames, &body);)
        outbox_copy(outbox,
                    frame_seal(body.bytes, body.type, audit->channel, frame_payload(&body).size));
    tags_add(&audit->unconfirmed, ++audit->last_sent);
    return true;
}

void audit_send(struct connection *connection, struct frames frames)
{
    if (!send_copy(connection, frames))
        connection->engine->tally.audit_failures++;
}

static void settle(struct connection *connection, struct settlement settlement)
{
    struct tally *tally = &connection->engine->tally;
    struct tags *unconfirmed = &connection->audit.unconfirmed;
    for (struct tagged *entry;
         (entry = settlement.multiple ? tags_first_through(unconfirmed, settlement.tag)
                                      : tags_find(unconfirmed, settlement.tag)) != NULL;) {
        tags_close(unconfirmed, entry);
        ++*(settlement.method == AMQP_BASIC_ACK_METHOD ? &tally->audited : &tally->audit_failures);
    }
}

static void report_refusal(struct connection *connection, struct text reply)
{
    struct engine *engine = connection->engine;
    if (engine->hooks.audit_failed != NULL)
        engine->hooks.audit_failed(engine->hooks.context, reply);
    engine->tally.audit_failures += connection->audit.unconfirmed.open_count;
}

void audit_connection_closes(struct connection *connection, const struct frame *close)
{
    struct text reply = close_reply_text(close);
    if (connection->audit.channel == 0 || !text_starts_with(reply, TOO_MANY_CHANNELS))
        return;
    /* Else each of the application's next connections would end the same way. */
    connection->engine->audit_lacks_room = true;
    report_refusal(connection, reply);
}

static void broker_closed(struct connection *connection, const struct frame *frame)
{
    report_refusal(connection, close_reply_text(frame));
    if (!connection->closing)
        emit(connection, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
    /* If the proxy's own close crossed this one, its close-ok is still to come. */
    uint16_t channel = connection->audit.closing ? connection->audit.channel : 0;
    audit_reset(connection);
    connection->audit.channel = channel;
    connection->audit.closing = channel != 0;
    connection->audit.retry_ms = connection->engine->now_ms + RETRY_MS;
}

enum intake audit_take_frame(struct connection *connection, enum side from,
                             const struct frame *frame)
{
    struct audit *audit = &connection->audit;
    struct frame_space space;
    struct settlement settlement;
    amqp_method_number_t method = frame_method(frame);
    if (from == CLIENT) {
        /* The client wants this number, and gets it once the broker has let go of it. */
        if (connection->closing)
            return INTAKE_TAKEN;
        if (!audit->closing)
            outbox_copy(&connection->outboxes[BROKER],
                        encode_close(&space, audit->channel, AMQP_REPLY_SUCCESS, "", 0));
        audit->closing = true;
        return INTAKE_STALLED;
    }
    if (method == AMQP_CHANNEL_CLOSE_METHOD)
        broker_closed(connection, frame);
    else if (method == AMQP_CHANNEL_CLOSE_OK_METHOD)
        audit_reset(connection);
    else if ((method == AMQP_BASIC_ACK_METHOD || method == AMQP_BASIC_NACK_METHOD) &&
             decode_settlement(frame, &settlement))
        settle(connection, settlement);
    return INTAKE_TAKEN;
}

void audit_reset(struct connection *connection)
{
    free(connection->audit.unconfirmed.entries);
    connection->audit = (struct audit){.unconfirmed = tags_of_size(sizeof(struct tagged))};
}
