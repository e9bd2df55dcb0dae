/* The broker's queues, and what it sends of its own accord. */
#include "tests/sim/broker.h"

#include "tests/sim/message.h"
#include "tests/sim/oracle.h"
#include "tests/sim/pipe.h"

void broker_send(struct channel *channel, amqp_method_number_t id, void *fields)
{
    pipe_send_method(channel->link, BROKER, channel->number, id, fields);
}

static void send_content(struct channel *channel, const struct message *message,
                         amqp_bytes_t header, struct moment *header_fed)
{
    struct link *link = channel->link;
    pipe_send_frame(link, BROKER, AMQP_FRAME_HEADER, channel->number, header);
    if (header_fed)
        pipe_note_when_fed(link, BROKER, header_fed);
    for (uint32_t offset = 0; offset < message->content.body_size;) {
        if (strikes(link->world, HEARTBEATS, 10))
            pipe_send_frame(link, BROKER, AMQP_FRAME_HEARTBEAT, 0, amqp_empty_bytes);
        amqp_bytes_t piece = message_body_piece(link->world, message, offset);
        pipe_send_frame(link, BROKER, AMQP_FRAME_BODY, channel->number, piece);
        offset += (uint32_t)piece.len;
    }
}

static enum fate draw_fate(struct world *world, const struct content *content)
{
    if (content_is_returned_falsely(content))
        return ACCEPTED;
    if (strikes(world, RETURNS, 4))
        return UNROUTABLE;
    return strikes(world, NACKS, 5) ? REJECTED : ACCEPTED;
}

void broker_route(struct message *message)
{
    struct world *world = message->channel->link->world;
    const struct content *content = &message->content;
    message->fate = draw_fate(world, content);
    message->decided = now(world);
    message->ready = message->fate == ACCEPTED;
    TRACE("  m%u is %s", message->serial,
          (const char *[]){"", "accepted", "unroutable", "rejected"}[message->fate]);
    oracle_routed(message);
    if (!message->arrived_mandatory ||
        (message->fate != UNROUTABLE && !content_is_returned_falsely(content)))
        return;
    message->returned = true;
    broker_send(message->channel, AMQP_BASIC_RETURN_METHOD,
                &(amqp_basic_return_t){AMQP_NO_ROUTE, amqp_cstring_bytes("NO_ROUTE"),
                                       exchange_name(content->exchange),
                                       queue_name(content->queue)});
    send_content(message->channel, message, message_header_from_broker(message, NULL), NULL);
}

void broker_take_direct_publish(struct world *world)
{
    struct message *message = message_new(world, content_draw(world, true), 0);
    if (!message)
        return;
    TRACE("  m%u went straight to its queue", message->serial);
    message->ready = true;
}

static bool is_unconfirmed(const struct message *message, const struct channel *channel)
{
    return message->channel == channel && message->broker_tag != 0 && !message->confirmed;
}

/* Picks any tag, so that confirms come out of order. */
static void confirm_some(struct channel *channel)
{
    struct world *world = channel->link->world;
    struct message *pending[MAX_MESSAGES];
    unsigned count = 0;
    for (unsigned i = 0; i < world->message_count; i++)
        if (is_unconfirmed(world->messages[i], channel))
            pending[count++] = world->messages[i];
    if (count == 0)
        return;
    const struct message *last = pending[below(&world->random, count)];
    bool rejected = last->fate == REJECTED;
    bool multiple = !one_in(&world->random, 3);
    for (unsigned i = 0; i < count; i++)
        if (pending[i]->broker_tag < last->broker_tag && (pending[i]->fate == REJECTED) != rejected)
            multiple = false;

    if (rejected)
        broker_send(channel, AMQP_BASIC_NACK_METHOD,
                    &(amqp_basic_nack_t){last->broker_tag, multiple, 0});
    else
        broker_send(channel, AMQP_BASIC_ACK_METHOD,
                    &(amqp_basic_ack_t){last->broker_tag, multiple});
    for (unsigned i = 0; i < count; i++) {
        if (pending[i] != last && !(multiple && pending[i]->broker_tag < last->broker_tag))
            continue;
        pending[i]->confirmed = true;
        channel->broker.unconfirmed--;
        pipe_note_when_fed(channel->link, BROKER, &pending[i]->confirm_fed);
    }
}

static struct channel *open_channel(struct link *link, unsigned number)
{
    struct channel *channel = link->broker.channels[number];
    return channel && channel->broker.state == OPEN ? channel : NULL;
}

bool broker_confirm_all(struct link *link)
{
    bool confirmed = false;
    for (unsigned number = 1; number <= MAX_CHANNEL; number++) {
        struct channel *channel = open_channel(link, number);
        while (channel && channel->broker.unconfirmed > 0) {
            confirm_some(channel);
            confirmed = true;
        }
    }
    return confirmed;
}

/* NULL if the queue is empty. */
static struct delivery *take_from_queue(struct channel *channel, enum queue queue, bool no_ack)
{
    struct world *world = channel->link->world;
    for (unsigned i = 0; i < world->message_count && world->delivery_count < MAX_DELIVERIES; i++) {
        struct message *message = world->messages[i];
        if (!message->ready || message->content.queue != queue ||
            message->vhost != channel->link->vhost)
            continue;
        struct delivery *delivery = arena_take(sizeof *delivery);
        *delivery = (struct delivery){.serial = world->delivery_count,
                                      .message = message,
                                      .channel = channel,
                                      .no_ack = no_ack,
                                      .broker_tag = ++channel->broker.delivered,
                                      .sent = now(world),
                                      .outcome = no_ack ? ACKED : UNSETTLED};
        delivery->header = message_header_from_broker(message, delivery);
        world->deliveries[world->delivery_count++] = delivery;
        message->ready = false;
        TRACE("  d%u carries m%u (id %u) from queue %d, tag %llu%s", delivery->serial,
              message->serial, message->content.message_id, queue,
              (unsigned long long)delivery->broker_tag, no_ack ? ", no-ack" : "");
        return delivery;
    }
    return NULL;
}

static bool has_credit(const struct channel *channel, const struct consumer *consumer)
{
    const struct world *world = channel->link->world;
    unsigned unacked = 0;
    for (unsigned i = 0; i < world->delivery_count; i++)
        if (world->deliveries[i]->consumer == consumer &&
            world->deliveries[i]->outcome == UNSETTLED)
            unacked++;
    return channel->broker.prefetch == 0 || unacked < channel->broker.prefetch;
}

static void deliver(struct channel *channel, struct consumer *consumer)
{
    if (!has_credit(channel, consumer))
        return;
    struct delivery *delivery = take_from_queue(channel, consumer->queue, consumer->no_ack);
    if (!delivery)
        return;
    delivery->consumer = consumer;
    const struct message *message = delivery->message;
    broker_send(channel, AMQP_BASIC_DELIVER_METHOD,
                &(amqp_basic_deliver_t){
                    amqp_cstring_bytes(consumer->tag), delivery->broker_tag, message->redelivered,
                    exchange_name(message->content.exchange), queue_name(consumer->queue)});
    send_content(channel, message, delivery->header, &delivery->fed);
}

void broker_get(struct channel *channel, const amqp_basic_get_t *get)
{
    enum queue queue = WORK_QUEUE;
    while (queue < QUEUES && !wire_equal(get->queue, queue_name(queue)))
        queue++;
    REQUIRE(queue < QUEUES, "basic.get names an unknown queue");
    struct delivery *delivery = take_from_queue(channel, queue, get->no_ack);
    if (!delivery) {
        broker_send(channel, AMQP_BASIC_GET_EMPTY_METHOD, &(amqp_basic_get_empty_t){{0}});
        return;
    }
    const struct message *message = delivery->message;
    broker_send(channel, AMQP_BASIC_GET_OK_METHOD,
                &(amqp_basic_get_ok_t){delivery->broker_tag, message->redelivered,
                                       exchange_name(message->content.exchange), get->queue, 0});
    send_content(channel, message, delivery->header, &delivery->fed);
}

void broker_settle(struct delivery *delivery, enum settlement outcome)
{
    delivery->outcome = outcome;
    if (outcome != REQUEUED)
        return;
    delivery->message->ready = true;
    delivery->message->redelivered = true;
}

void broker_requeue_all(struct channel *channel)
{
    struct world *world = channel->link->world;
    for (unsigned i = 0; i < world->delivery_count; i++)
        if (world->deliveries[i]->channel == channel && world->deliveries[i]->outcome == UNSETTLED)
            broker_settle(world->deliveries[i], REQUEUED);
}

void broker_fail_channel(struct channel *channel, uint16_t code)
{
    broker_requeue_all(channel);
    channel->broker.state = CLOSING;
    channel->broker.failed = true;
    broker_send(channel, AMQP_CHANNEL_CLOSE_METHOD, &(amqp_channel_close_t){.reply_code = code});
}

void broker_stop_channels(struct link *link)
{
    for (unsigned number = 1; number <= MAX_CHANNEL; number++) {
        struct channel *channel = link->broker.channels[number];
        if (!channel)
            continue;
        broker_requeue_all(channel);
        channel->broker.state = CLOSED;
    }
}

void broker_end(struct link *link, bool lossy)
{
    if (link->broker.state == CLOSED)
        return;
    broker_stop_channels(link);
    link->broker.state = CLOSED;
    pipe_hang_up(link, BROKER, lossy);
}

void broker_set_blocked(struct link *link, bool blocked)
{
    if (link->blocked == blocked || link->broker.state != OPEN)
        return;
    link->blocked = blocked;
    if (blocked)
        pipe_send_method(link, BROKER, 0, AMQP_CONNECTION_BLOCKED_METHOD,
                         &(amqp_connection_blocked_t){amqp_cstring_bytes("low on disk")});
    else
        pipe_send_method(link, BROKER, 0, AMQP_CONNECTION_UNBLOCKED_METHOD,
                         &(amqp_connection_unblocked_t){0});
}

static void close_connection(struct link *link)
{
    broker_set_blocked(link, false);
    broker_stop_channels(link);
    link->broker.state = CLOSING;
    link->disturbed = true;
    pipe_send_method(link, BROKER, 0, AMQP_CONNECTION_CLOSE_METHOD,
                     &(amqp_connection_close_t){.reply_code = AMQP_CONNECTION_FORCED});
}

static void act_on_consumer(struct channel *channel, struct consumer *consumer)
{
    if (!consumer->active)
        return;
    if (!strikes(channel->link->world, BROKER_ERRORS, 60)) {
        deliver(channel, consumer);
        return;
    }
    consumer->active = false;
    broker_send(channel, AMQP_BASIC_CANCEL_METHOD,
                &(amqp_basic_cancel_t){amqp_cstring_bytes(consumer->tag), .nowait = 1});
}

static void act_on(struct channel *channel)
{
    struct world *world = channel->link->world;
    if (channel->broker.unconfirmed > 0 && one_in(&world->random, 2))
        confirm_some(channel);
    if (channel->broker.consumer_count > 0)
        act_on_consumer(channel,
                        &channel->consumers[below(&world->random, channel->broker.consumer_count)]);
    if (strikes(world, BROKER_ERRORS, 50))
        broker_fail_channel(channel, AMQP_NOT_FOUND);
}

void broker_act(struct link *link)
{
    struct world *world = link->world;
    if (link->broker.state != OPEN)
        return;
    for (unsigned number = 1; number <= MAX_CHANNEL; number++)
        if (open_channel(link, number))
            act_on(link->broker.channels[number]);
    if (strikes(world, HEARTBEATS, 10))
        pipe_send_frame(link, BROKER, AMQP_FRAME_HEARTBEAT, 0, amqp_empty_bytes);
    if (strikes(world, BLOCKING, link->blocked ? 10 : 25))
        broker_set_blocked(link, !link->blocked);
    if (strikes(world, BROKER_ERRORS, 200))
        close_connection(link);
}
