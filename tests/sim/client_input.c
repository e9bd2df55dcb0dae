/* What the client makes of the proxy's frames. */
#include "tests/sim/client.h"

#include "tests/sim/message.h"
#include "tests/sim/oracle.h"
#include "tests/sim/pipe.h"

static void log_in(struct link *link)
{
    char response[] = {0, 'u', (char)('0' + link->user), 0, 'p'};
    pipe_send_method(link, CLIENT, 0, AMQP_CONNECTION_START_OK_METHOD,
                     &(amqp_connection_start_ok_t){.mechanism = amqp_cstring_bytes("PLAIN"),
                                                   .response = {sizeof response, response},
                                                   .locale = amqp_cstring_bytes("en_US")});
}

static void tune_and_open(struct link *link, const amqp_connection_tune_t *tune)
{
    pipe_send_method(
        link, CLIENT, 0, AMQP_CONNECTION_TUNE_OK_METHOD,
        &(amqp_connection_tune_ok_t){tune->channel_max, tune->frame_max, tune->heartbeat});
    pipe_send_method(
        link, CLIENT, 0, AMQP_CONNECTION_OPEN_METHOD,
        &(amqp_connection_open_t){.virtual_host = amqp_cstring_bytes(link->vhost ? "other" : "/")});
}

static void on_connection_method(struct link *link, const struct wire_frame *frame)
{
    switch (frame->method) {
    case AMQP_CONNECTION_START_METHOD:
        log_in(link);
        break;
    case AMQP_CONNECTION_TUNE_METHOD:
        tune_and_open(link, frame->fields);
        break;
    case AMQP_CONNECTION_OPEN_OK_METHOD:
        link->client.state = OPEN;
        break;
    case AMQP_CONNECTION_CLOSE_METHOD:
        REQUIRE(link->disturbed, "a connection was closed for no reason");
        pipe_send_method(link, CLIENT, 0, AMQP_CONNECTION_CLOSE_OK_METHOD,
                         &(amqp_connection_close_ok_t){0});
        client_end(link, false);
        break;
    case AMQP_CONNECTION_CLOSE_OK_METHOD:
        REQUIRE(link->client.state == CLOSING, "connection.close-ok came unasked");
        for (unsigned number = 1; number <= MAX_CHANNEL; number++)
            if (link->client.channels[number])
                oracle_closed_cleanly(link->client.channels[number]);
        client_end(link, false);
        break;
    case AMQP_CONNECTION_BLOCKED_METHOD:
    case AMQP_CONNECTION_UNBLOCKED_METHOD:
        break;
    default:
        fail("the client got a stray frame on channel 0");
    }
}

static void on_confirm(struct channel *channel, const amqp_basic_ack_t *confirm, bool acked)
{
    struct world *world = channel->link->world;
    REQUIRE(channel->client.confirming, "a confirm came that the client did not ask for");
    bool named = false;
    for (unsigned i = 0; i < world->message_count; i++) {
        struct message *message = world->messages[i];
        if (message->channel != channel || message->client_tag == 0 || happened(message->answered))
            continue;
        bool is_named = message->client_tag == confirm->delivery_tag;
        if (!is_named && !(confirm->multiple && message->client_tag < confirm->delivery_tag))
            continue;
        named = named || is_named;
        oracle_confirmed(message, acked);
        message->answered = now(world);
    }
    REQUIRE(named, "a confirm names tag %llu, which is not outstanding",
            (unsigned long long)confirm->delivery_tag);
}

static void on_delivery(struct channel *channel, const struct assembly *assembly)
{
    struct world *world = channel->link->world;
    struct delivery *delivery = assembly->delivery;
    REQUIRE(delivery && delivery->channel == channel, "a delivery came on the wrong channel");
    TRACE("  d%u is seen, tag %llu", delivery->serial, (unsigned long long)assembly->tag);
    REQUIRE(!happened(delivery->seen), "d%u was handed over twice", delivery->serial);
    REQUIRE(!delivery->settled_by_proxy, "d%u was handed over, but the proxy settled it",
            delivery->serial);
    bool open = channel->client.state == OPEN && channel->link->client.state == OPEN;
    REQUIRE(assembly->tag == ++channel->client.delivered || !open, "d%u has a tag out of sequence",
            delivery->serial);
    const struct consumer *consumer = delivery->consumer;
    REQUIRE(wire_equal(assembly->consumer_tag, amqp_cstring_bytes(consumer ? consumer->tag : "")),
            "d%u went to the wrong consumer", delivery->serial);
    REQUIRE(!consumer || !consumer->cancelled, "d%u came after its consumer was cancelled",
            delivery->serial);
    oracle_handed_over(delivery);
    delivery->seen = now(world);
    delivery->client_tag = assembly->tag;
    world->sightings[SAW_DELIVERY]++;
    if (!open || channel->client.awaited == AMQP_BASIC_RECOVER_OK_METHOD)
        client_release_deliveries(channel, REQUEUED);
}

static void on_content(struct channel *channel, const struct wire_frame *frame)
{
    struct assembly *assembly = &channel->client.assembly;
    if (!assembly_add(channel->link->world, assembly, frame))
        return;
    if (assembly->method == AMQP_BASIC_RETURN_METHOD) {
        REQUIRE(assembly->message->channel == channel, "a return came on the wrong channel");
        oracle_returned(assembly->message);
        assembly->message->return_seen = true;
    } else {
        on_delivery(channel, assembly);
    }
    assembly->method = 0;
}

static void on_close(struct channel *channel)
{
    struct client_channel *client = &channel->client;
    REQUIRE(!client->told_to_close, "a channel was closed twice");
    oracle_channel_closed(channel);
    client->told_to_close = true;
    client_release_deliveries(channel, REQUEUED);
    if (channel->link->client.state != OPEN)
        return;
    client->owes_close_ok = true;
    client_continue(channel);
}

static void on_reply(struct channel *channel, const struct wire_frame *frame)
{
    struct client_channel *client = &channel->client;
    bool empty = frame->method == AMQP_BASIC_GET_EMPTY_METHOD;
    REQUIRE((empty ? AMQP_BASIC_GET_OK_METHOD : frame->method) == client->awaited,
            "the client got %s unasked", amqp_method_name(frame->method));
    REQUIRE(!client->misused, "a request that earns a 406 was granted");
    client->awaited = 0;
    switch (frame->method) {
    case AMQP_CHANNEL_OPEN_OK_METHOD:
        client->state = OPEN;
        break;

    case AMQP_TX_COMMIT_OK_METHOD:
        oracle_committed(channel, client->committing);
        client->committing->commit_answered = now(channel->link->world);
        break;
    case AMQP_BASIC_CANCEL_OK_METHOD:
        client->cancelling->cancelled = true;
        break;
    case AMQP_BASIC_GET_OK_METHOD: {
        const amqp_basic_get_ok_t *got = frame->fields;
        assembly_begin(&client->assembly, frame->method, got->exchange, got->routing_key);
        client->assembly.tag = got->delivery_tag;
        break;
    }
    default:
        break;
    }
}

static void on_cancel(struct channel *channel, const amqp_basic_cancel_t *cancel)
{
    for (unsigned i = 0; i < channel->client.consumer_count; i++)
        if (wire_equal(cancel->consumer_tag, amqp_cstring_bytes(channel->consumers[i].tag)))
            channel->consumers[i].cancelled = true;
}

static void on_channel_method(struct channel *channel, const struct wire_frame *frame)
{
    struct assembly *assembly = &channel->client.assembly;
    REQUIRE(!assembly->method, "the client got a method inside a message");
    REQUIRE(!channel->client.told_to_close || frame->method == AMQP_CHANNEL_CLOSE_OK_METHOD,
            "the client got %s after channel.close", amqp_method_name(frame->method));
    switch (frame->method) {
    case AMQP_BASIC_ACK_METHOD:
    case AMQP_BASIC_NACK_METHOD:
        on_confirm(channel, frame->fields, frame->method == AMQP_BASIC_ACK_METHOD);
        break;
    case AMQP_BASIC_RETURN_METHOD: {
        const amqp_basic_return_t *returned = frame->fields;
        assembly_begin(assembly, frame->method, returned->exchange, returned->routing_key);
        break;
    }
    case AMQP_BASIC_DELIVER_METHOD: {
        const amqp_basic_deliver_t *deliver = frame->fields;
        assembly_begin(assembly, frame->method, deliver->exchange, deliver->routing_key);
        assembly->tag = deliver->delivery_tag;
        assembly->consumer_tag = deliver->consumer_tag;
        break;
    }
    case AMQP_BASIC_CANCEL_METHOD:
        on_cancel(channel, frame->fields);
        break;
    case AMQP_CHANNEL_CLOSE_METHOD:
        on_close(channel);
        break;
    case AMQP_CHANNEL_CLOSE_OK_METHOD:
        REQUIRE(channel->client.state == CLOSING, "channel.close-ok came unasked");
        oracle_closed_cleanly(channel);
        channel->client.state = CLOSED;
        break;
    default:
        on_reply(channel, frame);
    }
}

static void on_frame(struct link *link, const struct wire_frame *frame)
{
    if (frame->type == AMQP_FRAME_HEARTBEAT) {
        REQUIRE(frame->channel == 0 && has(link->world, HEARTBEATS), "a stray heartbeat");
        return;
    }
    if (frame->channel == 0) {
        on_connection_method(link, frame);
        return;
    }
    struct channel *channel = link->client.channels[frame->channel];
    REQUIRE(channel && channel->client.state != CLOSED,
            "the client got a frame on a closed channel");
    if (frame->method)
        on_channel_method(channel, frame);
    else
        on_content(channel, frame);
}

bool client_read(struct link *link)
{
    if (link->client.state == CLOSED)
        return false;
    struct wire_frame frame;
    if (pipe_receive(link, CLIENT, &frame)) {
        on_frame(link, &frame);
        return true;
    }
    if (!link->sockets[CLIENT].out.ended)
        return false;
    REQUIRE(link->disturbed, "a client lost its connection for no reason");
    client_end(link, false);
    return true;
}
