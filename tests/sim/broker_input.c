/* What the broker makes of the proxy's frames. */
#include "tests/sim/broker.h"

#include "tests/sim/message.h"
#include "tests/sim/oracle.h"
#include "tests/sim/pipe.h"

static void on_connection_method(struct link *link, const struct wire_frame *frame)
{
    uint16_t heartbeat = has(link->world, HEARTBEATS) ? HEARTBEAT_S : 0;
    switch (frame->method) {
    case AMQP_CONNECTION_START_OK_METHOD:
        pipe_send_method(link, BROKER, 0, AMQP_CONNECTION_TUNE_METHOD,
                         &(amqp_connection_tune_t){MAX_CHANNEL, FRAME_MAX, heartbeat});
        break;
    case AMQP_CONNECTION_TUNE_OK_METHOD:
        break;
    case AMQP_CONNECTION_OPEN_METHOD:
        link->broker.state = OPEN;
        pipe_send_method(link, BROKER, 0, AMQP_CONNECTION_OPEN_OK_METHOD,
                         &(amqp_connection_open_ok_t){{0}});
        break;
    case AMQP_CONNECTION_CLOSE_METHOD:
        REQUIRE(link->disturbed || link->client.asked_to_close,
                "the proxy closed upstream although the client did not");
        pipe_send_method(link, BROKER, 0, AMQP_CONNECTION_CLOSE_OK_METHOD,
                         &(amqp_connection_close_ok_t){0});
        broker_end(link, false);
        break;
    case AMQP_CONNECTION_CLOSE_OK_METHOD:
        REQUIRE(link->broker.state == CLOSING, "the broker got connection.close-ok unasked");
        broker_end(link, false);
        break;
    default:
        fail("the broker got a stray frame on channel 0");
    }
}

/* The client's oldest use of the number that has not reached the broker. */
static struct channel *opened_by_client(struct link *link, uint16_t number)
{
    struct channel *oldest = NULL;
    for (struct channel *channel = link->newest_channel; channel; channel = channel->earlier)
        if (channel->number == number && channel->broker.state == UNOPENED)
            oldest = channel;
    REQUIRE(oldest, "channel.open was sent twice");
    return oldest;
}

static struct channel *opened_for_audit(struct link *link, uint16_t number)
{
    REQUIRE(has(link->world, AUDIT), "the proxy opened a channel of its own");
    struct channel *channel = arena_take(sizeof *channel);
    *channel = (struct channel){.link = link, .number = number, .for_audit = true};
    return channel;
}

static void on_open(struct link *link, const struct wire_frame *frame)
{
    const amqp_channel_open_t *open = frame->fields;
    struct channel **slot = &link->broker.channels[frame->channel];
    REQUIRE(!*slot || (*slot)->broker.state == CLOSED, "the broker got a second channel.open");
    *slot = open->out_of_band.len > 0 ? opened_by_client(link, frame->channel)
                                      : opened_for_audit(link, frame->channel);
    (*slot)->broker.state = OPEN;
    broker_send(*slot, AMQP_CHANNEL_OPEN_OK_METHOD, &(amqp_channel_open_ok_t){{0}});
}

static void on_audit_copy(struct channel *channel, const struct assembly *assembly)
{
    struct world *world = channel->link->world;
    REQUIRE(wire_equal(assembly->exchange, amqp_cstring_bytes(AUDIT_EXCHANGE_NAME)),
            "the audit channel carried a client's message");
    TRACE("  m%u is audited", assembly->message->serial);
    REQUIRE(!assembly->message->audited, "m%u was audited twice", assembly->message->serial);
    assembly->message->audited = !assembly->delivery;
    world->sightings[SAW_AUDIT]++;
    if (channel->broker.confirming)
        broker_send(channel, AMQP_BASIC_ACK_METHOD,
                    &(amqp_basic_ack_t){++channel->broker.published, 0});
    if (one_in(&world->random, 8))
        broker_fail_channel(channel, AMQP_NOT_FOUND);
}

static void on_message(struct channel *channel, const struct assembly *assembly)
{
    struct world *world = channel->link->world;
    struct message *message = assembly->message;
    TRACE("  m%u arrives%s", message->serial, assembly->mandatory ? ", mandatory" : "");
    REQUIRE(message->channel == channel && !assembly->delivery &&
                wire_equal(assembly->exchange, exchange_name(message->content.exchange)),
            "m%u came on the wrong channel", message->serial);
    message->arrived_mandatory = assembly->mandatory;
    oracle_arrived(message);
    message->arrived = now(world);
    if (strikes(world, BROKER_ERRORS, 40)) {
        broker_fail_channel(channel, AMQP_NOT_FOUND);
        return;
    }
    if (channel->broker.transactional) {
        message->uncommitted = true;
        return;
    }
    if (channel->broker.confirming) {
        message->broker_tag = ++channel->broker.published;
        channel->broker.unconfirmed++;
    }
    broker_route(message);
}

static void on_content(struct channel *channel, const struct wire_frame *frame)
{
    struct assembly *assembly = &channel->broker.assembly;
    if (!assembly_add(channel->link->world, assembly, frame))
        return;
    assembly->method = 0;
    if (channel->broker.state != OPEN)
        return;
    if (channel->for_audit)
        on_audit_copy(channel, assembly);
    else
        on_message(channel, assembly);
}

static void apply_settlement(struct delivery *delivery, enum settlement outcome)
{
    TRACE("  d%u is %s", delivery->serial,
          (const char *[]){"", "acked", "requeued", "discarded"}[outcome]);
    oracle_settled(delivery, outcome);
    delivery->settled = now(delivery->channel->link->world);
    broker_settle(delivery, outcome);
}

static void on_settlement(struct channel *channel, uint64_t tag, bool multiple,
                          enum settlement outcome)
{
    struct world *world = channel->link->world;
    bool named = false;
    for (unsigned i = 0; i < world->delivery_count; i++) {
        struct delivery *delivery = world->deliveries[i];
        if (delivery->channel != channel || delivery->outcome != UNSETTLED ||
            delivery->uncommitted != UNSETTLED)
            continue;
        if (delivery->broker_tag != tag && !(multiple && delivery->broker_tag < tag))
            continue;
        named = named || delivery->broker_tag == tag;
        if (channel->broker.transactional)
            delivery->uncommitted = outcome;
        else
            apply_settlement(delivery, outcome);
    }
    REQUIRE(named, "the broker got an unknown delivery tag, %llu", (unsigned long long)tag);
}

static void end_transaction(struct channel *channel, bool commit)
{
    struct world *world = channel->link->world;
    REQUIRE(channel->broker.transactional, "the broker's channel is not transactional");
    struct message *committed[MAX_MESSAGES];
    unsigned count = 0;
    bool rejected = false;
    for (unsigned i = 0; i < world->message_count; i++) {
        struct message *message = world->messages[i];
        if (message->channel != channel || !message->uncommitted)
            continue;
        message->uncommitted = false;
        if (!commit)
            continue;
        broker_route(message);
        rejected = rejected || message->fate == REJECTED;
        committed[count++] = message;
    }
    for (unsigned i = 0; i < world->delivery_count; i++) {
        struct delivery *delivery = world->deliveries[i];
        if (delivery->channel != channel || delivery->uncommitted == UNSETTLED)
            continue;
        if (commit)
            apply_settlement(delivery, delivery->uncommitted);
        delivery->uncommitted = UNSETTLED;
    }
    if (rejected) {
        broker_fail_channel(channel, AMQP_PRECONDITION_FAILED);
        return;
    }
    broker_send(channel, commit ? AMQP_TX_COMMIT_OK_METHOD : AMQP_TX_ROLLBACK_OK_METHOD,
                &(amqp_tx_commit_ok_t){0});
    for (unsigned i = 0; i < count; i++) {
        committed[i]->confirmed = true;
        pipe_note_when_fed(channel->link, BROKER, &committed[i]->confirm_fed);
    }
}

static void on_select(struct channel *channel, const struct wire_frame *frame)
{
    struct broker_channel *broker = &channel->broker;
    bool confirms = frame->method == AMQP_CONFIRM_SELECT_METHOD;
    if (confirms ? broker->transactional : broker->confirming) {
        REQUIRE(channel->client.misused, "the proxy mixed confirms and transactions");
        broker_fail_channel(channel, AMQP_PRECONDITION_FAILED);
        return;
    }
    broker->confirming = confirms;
    broker->transactional = !confirms;
    if (!confirms)
        broker_send(channel, AMQP_TX_SELECT_OK_METHOD, &(amqp_tx_select_ok_t){0});
    else if (!((const amqp_confirm_select_t *)frame->fields)->nowait)
        broker_send(channel, AMQP_CONFIRM_SELECT_OK_METHOD, &(amqp_confirm_select_ok_t){0});
}

static void on_consume(struct channel *channel, const amqp_basic_consume_t *consume)
{
    REQUIRE(channel->broker.consumer_count < channel->client.consumer_count,
            "the proxy started a consumer of its own");
    struct consumer *consumer = &channel->consumers[channel->broker.consumer_count++];
    REQUIRE(consumer->no_ack == (consume->no_ack != 0) &&
                wire_equal(consume->queue, queue_name(consumer->queue)),
            "basic.consume changed");
    consumer->active = true;
    if (!consume->nowait)
        broker_send(channel, AMQP_BASIC_CONSUME_OK_METHOD,
                    &(amqp_basic_consume_ok_t){amqp_cstring_bytes(consumer->tag)});
}

static void on_cancel(struct channel *channel, const amqp_basic_cancel_t *cancel)
{
    for (unsigned i = 0; i < channel->broker.consumer_count; i++)
        if (wire_equal(cancel->consumer_tag, amqp_cstring_bytes(channel->consumers[i].tag)))
            channel->consumers[i].active = false;
    if (!cancel->nowait)
        broker_send(channel, AMQP_BASIC_CANCEL_OK_METHOD,
                    &(amqp_basic_cancel_ok_t){cancel->consumer_tag});
}

static void on_request(struct channel *channel, const struct wire_frame *frame)
{
    const amqp_basic_nack_t *nack = frame->fields;
    const amqp_basic_ack_t *ack = frame->fields;
    const amqp_basic_reject_t *reject = frame->fields;
    switch (frame->method) {
    case AMQP_CONFIRM_SELECT_METHOD:
    case AMQP_TX_SELECT_METHOD:
        on_select(channel, frame);
        break;
    case AMQP_TX_COMMIT_METHOD:
    case AMQP_TX_ROLLBACK_METHOD:
        end_transaction(channel, frame->method == AMQP_TX_COMMIT_METHOD);
        break;
    case AMQP_BASIC_ACK_METHOD:
        on_settlement(channel, ack->delivery_tag, ack->multiple, ACKED);
        break;
    case AMQP_BASIC_NACK_METHOD:
        on_settlement(channel, nack->delivery_tag, nack->multiple,
                      nack->requeue ? REQUEUED : DISCARDED);
        break;
    case AMQP_BASIC_REJECT_METHOD:
        on_settlement(channel, reject->delivery_tag, false, reject->requeue ? REQUEUED : DISCARDED);
        break;
    case AMQP_BASIC_CONSUME_METHOD:
        on_consume(channel, frame->fields);
        break;
    case AMQP_BASIC_CANCEL_METHOD:
        on_cancel(channel, frame->fields);
        break;
    case AMQP_BASIC_GET_METHOD:
        broker_get(channel, frame->fields);
        break;
    case AMQP_BASIC_RECOVER_METHOD:
        broker_requeue_all(channel);
        broker_send(channel, AMQP_BASIC_RECOVER_OK_METHOD, &(amqp_basic_recover_ok_t){0});
        break;
    case AMQP_BASIC_QOS_METHOD:
        channel->broker.prefetch = ((const amqp_basic_qos_t *)frame->fields)->prefetch_count;
        broker_send(channel, AMQP_BASIC_QOS_OK_METHOD, &(amqp_basic_qos_ok_t){0});
        break;
    default:
        fail("the broker got a stray %s", amqp_method_name(frame->method));
    }
}

static void on_channel_method(struct channel *channel, const struct wire_frame *frame)
{
    struct broker_channel *broker = &channel->broker;
    REQUIRE(!broker->assembly.method, "the broker got a method inside a message");
    if (frame->method == AMQP_BASIC_PUBLISH_METHOD) {
        const amqp_basic_publish_t *publish = frame->fields;
        REQUIRE(!publish->immediate, "a publish became immediate");
        assembly_begin(&broker->assembly, frame->method, publish->exchange, publish->routing_key);
        broker->assembly.mandatory = publish->mandatory;
    } else if (frame->method == AMQP_CHANNEL_CLOSE_METHOD) {
        /* When closes cross, the channel lasts until the broker has its own close-ok. */
        if (broker->state == OPEN)
            broker->state = CLOSED;
        broker_requeue_all(channel);
        broker_send(channel, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
    } else if (frame->method == AMQP_CHANNEL_CLOSE_OK_METHOD) {
        REQUIRE(broker->state == CLOSING, "the broker got channel.close-ok unasked");
        broker->state = CLOSED;
    } else if (broker->state == OPEN) {
        on_request(channel, frame);
    }
}

static void on_frame(struct link *link, const struct wire_frame *frame)
{
    REQUIRE(frame->payload.len <= FRAME_MAX, "the broker got a frame over frame-max");
    if (frame->type == AMQP_FRAME_HEARTBEAT) {
        REQUIRE(frame->channel == 0 && has(link->world, HEARTBEATS), "a stray heartbeat");
        return;
    }
    if (frame->channel == 0) {
        on_connection_method(link, frame);
        return;
    }
    if (link->broker.state == CLOSING)
        return;
    REQUIRE(link->broker.state == OPEN, "the broker got a channel's frame during the handshake");
    if (frame->method == AMQP_CHANNEL_OPEN_METHOD) {
        on_open(link, frame);
        return;
    }
    struct channel *channel = link->broker.channels[frame->channel];
    REQUIRE(channel && channel->broker.state != CLOSED, "the broker got %s on a closed channel",
            frame->method ? amqp_method_name(frame->method) : "content");
    if (frame->method)
        on_channel_method(channel, frame);
    else
        on_content(channel, frame);
}

static bool read_protocol_header(struct link *link)
{
    struct pipe *pipe = &link->sockets[BROKER].out;
    pipe->taken = pipe->bytes.size;
    if (pipe->bytes.size < WIRE_PROTOCOL_HEADER_SIZE)
        return false;
    REQUIRE(memcmp(pipe->bytes.data, WIRE_PROTOCOL_HEADER, WIRE_PROTOCOL_HEADER_SIZE) == 0,
            "the protocol header changed");
    pipe->parsed = WIRE_PROTOCOL_HEADER_SIZE;
    link->broker.state = OPENING;
    pipe_send_method(link, BROKER, 0, AMQP_CONNECTION_START_METHOD,
                     &(amqp_connection_start_t){.version_minor = 9,
                                                .mechanisms = amqp_cstring_bytes("PLAIN"),
                                                .locales = amqp_cstring_bytes("en_US")});
    return true;
}

bool broker_read(struct link *link)
{
    if (link->broker.state == CLOSED || link->blocked)
        return false;
    struct wire_frame frame;
    if (link->broker.state == UNOPENED) {
        if (read_protocol_header(link))
            return true;
    } else if (pipe_receive(link, BROKER, &frame)) {
        on_frame(link, &frame);
        return true;
    }
    if (!link->sockets[BROKER].out.ended)
        return false;
    broker_end(link, false);
    return true;
}
