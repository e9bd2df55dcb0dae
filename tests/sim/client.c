/* What the client sends of its own accord. */
#include "tests/sim/client.h"

#include "tests/sim/message.h"
#include "tests/sim/pipe.h"

static void send_on(struct channel *channel, amqp_method_number_t id, void *fields)
{
    pipe_send_method(channel->link, CLIENT, channel->number, id, fields);
}

static void request(struct channel *channel, amqp_method_number_t id, void *fields,
                    amqp_method_number_t reply)
{
    channel->client.awaited = reply;
    send_on(channel, id, fields);
}

void client_connect(struct link *link)
{
    link->client.state = OPENING;
    wire_put(&link->sockets[CLIENT].in.bytes, WIRE_PROTOCOL_HEADER, WIRE_PROTOCOL_HEADER_SIZE);
}

static void open_channel(struct link *link, uint16_t number)
{
    struct channel *channel = arena_take(sizeof *channel);
    channel->link = link;
    channel->number = number;
    channel->earlier = link->newest_channel;
    channel->client.state = OPENING;
    link->newest_channel = link->client.channels[number] = channel;
    /* The reserved field lets the broker tell this from a channel that the proxy opens. */
    request(channel, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){amqp_cstring_bytes("client")},
            AMQP_CHANNEL_OPEN_OK_METHOD);
}

static void write_next_frame(struct channel *channel)
{
    struct link *link = channel->link;
    struct client_channel *client = &channel->client;
    struct message *message = client->writing;
    if (client->header_written) {
        amqp_bytes_t piece = message_body_piece(link->world, message, client->body_written);
        pipe_send_frame(link, CLIENT, AMQP_FRAME_BODY, channel->number, piece);
        client->body_written += (uint32_t)piece.len;
    } else {
        pipe_send_frame(link, CLIENT, AMQP_FRAME_HEADER, channel->number, message->header);
        pipe_note_when_fed(link, CLIENT, &message->header_fed);
        client->header_written = true;
    }
    if (client->body_written < message->content.body_size)
        return;
    TRACE("  m%u is written, tag %llu", message->serial, (unsigned long long)message->client_tag);
    message->written = now(link->world);
    pipe_note_when_fed(link, CLIENT, &message->fed);
    client->writing = NULL;
}

void client_continue(struct channel *channel)
{
    struct client_channel *client = &channel->client;
    if (client->writing)
        write_next_frame(channel);
    if (client->writing || !client->owes_close_ok)
        return;
    send_on(channel, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
    client->owes_close_ok = false;
    if (client->state != CLOSING)
        client->state = CLOSED;
}

static void publish(struct channel *channel, struct content content, struct delivery *retry_of)
{
    struct world *world = channel->link->world;
    struct client_channel *client = &channel->client;
    struct message *message = message_new(world, content, channel->link->vhost);
    if (!message)
        return;
    world->sightings[retry_of ? SAW_RETRY : SAW_PUBLISH]++;
    message->channel = channel;
    message->retry_of = retry_of;
    message->transaction = client->transaction;
    if (client->transaction && !happened(client->transaction->begun))
        client->transaction->begun = now(world);
    message->client_tag = client->confirming ? ++client->published : 0;
    send_on(channel, AMQP_BASIC_PUBLISH_METHOD,
            &(amqp_basic_publish_t){.exchange = exchange_name(content.exchange),
                                    .routing_key = queue_name(content.queue),
                                    .mandatory = content.mandatory});
    client->writing = message;
    client->header_written = false;
    client->body_written = 0;
    /* Other channels may pass a method whose header has not come. That changes the bytes, and
     * which of two racing copies is the first. */
    bool slow = has(world, STALLS) || has(world, BLOCKING) || has(world, FLOOD);
    if (world->scenario.lockstep || (channel->link->plain && slow))
        write_next_frame(channel);
    while (client->writing && !one_in(&world->random, 6))
        write_next_frame(channel);
}

static void publish_some(struct channel *channel)
{
    struct world *world = channel->link->world;
    unsigned count = one_in(&world->random, 4) ? 2 + below(&world->random, 4) : 1;
    while (count-- > 0 && !channel->client.writing)
        publish(channel, content_draw(world, !channel->link->plain), NULL);
}

/* As a framework retries: the same id, with or without a changed header or route. */
static void republish(struct channel *channel)
{
    struct world *world = channel->link->world;
    if (channel->link->plain || world->delivery_count == 0)
        return;
    unsigned back = below(&world->random, world->delivery_count < 4 ? world->delivery_count : 4);
    struct delivery *delivery = world->deliveries[world->delivery_count - 1 - back];
    if (delivery->channel->link != channel->link || !happened(delivery->seen))
        return;
    struct content content = delivery->message->content;
    content.headers.bcc = 0;
    if (one_in(&world->random, 2))
        content.headers.attempt++;
    if (strikes(world, MANY_ROUTES, 3))
        content.exchange = (enum exchange)below(&world->random, EXCHANGES);
    TRACE("  a retry of d%u follows", delivery->serial);
    publish(channel, content, delivery);
}

static bool is_held(const struct delivery *delivery, const struct channel *channel)
{
    return delivery->channel == channel && happened(delivery->seen) && !delivery->no_ack &&
           delivery->wish == UNSETTLED;
}

void client_release_deliveries(struct channel *channel, enum settlement wish)
{
    struct world *world = channel->link->world;
    for (unsigned i = 0; i < world->delivery_count; i++) {
        if (!is_held(world->deliveries[i], channel))
            continue;
        world->deliveries[i]->wish = wish;
        if (!happened(world->deliveries[i]->released))
            world->deliveries[i]->released = now(world);
    }
}

static void settle(struct delivery *last, enum settlement wish, bool multiple)
{
    struct channel *channel = last->channel;
    struct world *world = channel->link->world;
    uint64_t tag = last->client_tag;
    if (wish == ACKED)
        send_on(channel, AMQP_BASIC_ACK_METHOD, &(amqp_basic_ack_t){tag, multiple});
    else if (multiple || one_in(&world->random, 2))
        send_on(channel, AMQP_BASIC_NACK_METHOD,
                &(amqp_basic_nack_t){tag, multiple, wish == REQUEUED});
    else
        send_on(channel, AMQP_BASIC_REJECT_METHOD, &(amqp_basic_reject_t){tag, wish == REQUEUED});

    for (unsigned i = 0; i < world->delivery_count; i++) {
        struct delivery *delivery = world->deliveries[i];
        bool covered = delivery == last || (multiple && delivery->client_tag < tag);
        if (!covered || !is_held(delivery, channel))
            continue;
        TRACE("  d%u is to be %s", delivery->serial,
              (const char *[]){"", "acked", "requeued", "discarded"}[wish]);
        delivery->wish = wish;
        delivery->transaction = channel->client.transaction;
        if (!happened(delivery->released))
            delivery->released = now(world);
        pipe_note_when_fed(channel->link, CLIENT, &delivery->wish_fed);
    }
}

static struct delivery *any_held(struct channel *channel)
{
    struct world *world = channel->link->world;
    struct delivery *chosen = NULL;
    unsigned count = 0;
    for (unsigned i = 0; i < world->delivery_count; i++)
        if (is_held(world->deliveries[i], channel) && one_in(&world->random, ++count))
            chosen = world->deliveries[i];
    return chosen;
}

static void settle_any(struct channel *channel)
{
    static const enum settlement wishes[] = {ACKED, ACKED, ACKED, ACKED, REQUEUED, DISCARDED};
    struct random *random = &channel->link->world->random;
    struct delivery *delivery = any_held(channel);
    enum settlement wish = wishes[below(random, COUNT(wishes))];
    if (delivery)
        settle(delivery, wish, one_in(random, 3));
}

static void select_confirms(struct channel *channel)
{
    struct client_channel *client = &channel->client;
    if (client->transaction && !strikes(channel->link->world, MISUSE, 4))
        return;
    bool nowait = !client->transaction && one_in(&channel->link->world->random, 4);
    client->misused = client->transaction != NULL;
    client->confirming = !client->misused;

    request(channel, AMQP_CONFIRM_SELECT_METHOD, &(amqp_confirm_select_t){nowait},
            nowait ? 0 : AMQP_CONFIRM_SELECT_OK_METHOD);
}

static void select_transactions(struct channel *channel)
{
    struct world *world = channel->link->world;
    struct client_channel *client = &channel->client;
    if (client->confirming && !strikes(world, MISUSE, 4))
        return;
    if (channel->link->plain && has(world, FILTERED_QUEUES))
        return;
    client->misused = client->confirming;
    if (!client->misused && !client->transaction)
        client->transaction = arena_take(sizeof *client->transaction);
    request(channel, AMQP_TX_SELECT_METHOD, &(amqp_tx_select_t){0}, AMQP_TX_SELECT_OK_METHOD);
}

static void commit(struct channel *channel)
{
    struct client_channel *client = &channel->client;
    request(channel, AMQP_TX_COMMIT_METHOD, &(amqp_tx_commit_t){0}, AMQP_TX_COMMIT_OK_METHOD);
    client->committing = client->transaction;
    client->committing->commit_written = now(channel->link->world);
    pipe_note_when_fed(channel->link, CLIENT, &client->committing->commit_fed);
    client->transaction = arena_take(sizeof *client->transaction);
}

static void roll_back(struct channel *channel)
{
    struct world *world = channel->link->world;
    struct client_channel *client = &channel->client;
    request(channel, AMQP_TX_ROLLBACK_METHOD, &(amqp_tx_rollback_t){0}, AMQP_TX_ROLLBACK_OK_METHOD);
    client->transaction->rolled_back = true;
    for (unsigned i = 0; i < world->delivery_count; i++) {
        if (world->deliveries[i]->transaction != client->transaction)
            continue;
        world->deliveries[i]->wish = UNSETTLED;
        world->deliveries[i]->transaction = NULL;
    }
    client->transaction = arena_take(sizeof *client->transaction);
}

static void end_transaction(struct channel *channel)
{
    if (!channel->client.transaction)
        return;
    if (one_in(&channel->link->world->random, 4))
        roll_back(channel);
    else
        commit(channel);
}

static enum queue draw_queue(struct link *link)
{
    if (link->plain && has(link->world, FILTERED_QUEUES))
        return PLAIN_QUEUE;
    if (!strikes(link->world, MANY_ROUTES, 2))
        return WORK_QUEUE;
    return (enum queue)below(&link->world->random, REPLY_QUEUE);
}

static void consume(struct channel *channel)
{
    struct random *random = &channel->link->world->random;
    if (channel->client.consumer_count == MAX_CONSUMERS)
        return;
    unsigned index = channel->client.consumer_count++;
    struct consumer *consumer = &channel->consumers[index];
    *consumer = (struct consumer){.tag = {'c', (char)('0' + index)}};
    consumer->queue = draw_queue(channel->link);
    consumer->no_ack = one_in(random, 5);
    bool named = !one_in(random, 3);
    bool nowait = named && one_in(random, 4);
    request(channel, AMQP_BASIC_CONSUME_METHOD,
            &(amqp_basic_consume_t){.queue = queue_name(consumer->queue),
                                    .consumer_tag = amqp_cstring_bytes(named ? consumer->tag : ""),
                                    .no_ack = consumer->no_ack,
                                    .nowait = nowait},
            nowait ? 0 : AMQP_BASIC_CONSUME_OK_METHOD);
}

static void cancel(struct channel *channel)
{
    struct client_channel *client = &channel->client;
    if (client->consumer_count == 0)
        return;
    client->cancelling =
        &channel->consumers[below(&channel->link->world->random, client->consumer_count)];
    bool nowait = one_in(&channel->link->world->random, 3);
    request(channel, AMQP_BASIC_CANCEL_METHOD,
            &(amqp_basic_cancel_t){amqp_cstring_bytes(client->cancelling->tag), nowait},
            nowait ? 0 : AMQP_BASIC_CANCEL_OK_METHOD);
}

static void get(struct channel *channel)
{
    amqp_basic_get_t fields = {.queue = queue_name(draw_queue(channel->link))};
    fields.no_ack = one_in(&channel->link->world->random, 4);
    request(channel, AMQP_BASIC_GET_METHOD, &fields, AMQP_BASIC_GET_OK_METHOD);
}

static void recover(struct channel *channel)
{
    if (channel->client.transaction)
        return;
    client_release_deliveries(channel, REQUEUED);
    request(channel, AMQP_BASIC_RECOVER_METHOD, &(amqp_basic_recover_t){.requeue = 1},
            AMQP_BASIC_RECOVER_OK_METHOD);
}

static void limit_prefetch(struct channel *channel)
{
    uint16_t count = (uint16_t)below(&channel->link->world->random, 4);
    request(channel, AMQP_BASIC_QOS_METHOD, &(amqp_basic_qos_t){.prefetch_count = count},
            AMQP_BASIC_QOS_OK_METHOD);
}

/* A close that the proxy holds back may go a frame sooner or later, and so may what it gives up. */
static void stop_comparing_if_held(const struct link *link)
{
    struct ledger *ledger = link->world->ledger;
    if (ledger && ledger->repeating && engine_tally(link->replica->engine)->claims_now > 0)
        ledger->diverged = true;
}

static void close_channel(struct channel *channel)
{
    client_release_deliveries(channel, REQUEUED);
    stop_comparing_if_held(channel->link);
    channel->client.state = CLOSING;
    send_on(channel, AMQP_CHANNEL_CLOSE_METHOD, &(amqp_channel_close_t){.reply_code = 200});
}

#define ALWAYS FEATURES

static const struct action {
    void (*act)(struct channel *channel);
    unsigned weight;
    enum feature needs;
    bool is_request; /* a channel has one open request at a time */
} actions[] = {
    {publish_some, 22, ALWAYS, false},
    {republish, 12, REPUBLISHES, false},
    {settle_any, 18, CONSUMERS, false},
    {select_confirms, 2, ALWAYS, true},
    {select_transactions, 4, TRANSACTIONS, true},
    {end_transaction, 14, TRANSACTIONS, true},
    {consume, 6, CONSUMERS, true},
    {cancel, 1, CONSUMERS, true},
    {get, 5, CONSUMERS, true},
    {recover, 1, CONSUMERS, true},
    {limit_prefetch, 2, ALWAYS, true},
    {close_channel, 3, CLOSES, false},
};

static unsigned weight_of(const struct world *world, const struct action *action)
{
    return action->needs == ALWAYS || has(world, action->needs) ? action->weight : 0;
}

static void act_on(struct channel *channel)
{
    struct world *world = channel->link->world;
    unsigned total = 0;
    for (size_t i = 0; i < COUNT(actions); i++)
        total += weight_of(world, &actions[i]);
    const struct action *action = actions;
    for (unsigned draw = below(&world->random, total); draw >= weight_of(world, action); action++)
        draw -= weight_of(world, action);
    if (channel->client.awaited && (action->is_request || !one_in(&world->random, 3)))
        return;
    action->act(channel);
}

static bool is_usable(const struct channel *channel)
{
    return channel && channel->client.state == OPEN && !channel->client.misused &&
           !channel->client.told_to_close && !channel->client.writing;
}

void client_act(struct link *link)
{
    struct world *world = link->world;
    if (link->client.state != OPEN)
        return;
    if (strikes(world, HEARTBEATS, 10))
        pipe_send_frame(link, CLIENT, AMQP_FRAME_HEARTBEAT, 0, amqp_empty_bytes);
    uint16_t number = (uint16_t)(1 + below(&world->random, world->scenario.channels));
    if (strikes(world, AUDIT, 20))
        number = MAX_CHANNEL;
    struct channel *channel = link->client.channels[number];
    if (!channel || channel->client.state == CLOSED) {
        open_channel(link, number);
        return;
    }
    if (!is_usable(channel)) {
        client_continue(channel);
        return;
    }
    if (channel->client.begun)
        act_on(channel);
    else if (strikes(world, TRANSACTIONS, 3))
        select_transactions(channel);
    else if (strikes(world, CONSUMERS, 3))
        consume(channel);
    else if (one_in(&world->random, 2))
        select_confirms(channel);
    channel->client.begun = true;
}

bool client_finish_writing(struct link *link)
{
    bool wrote = false;
    for (unsigned number = 1; number <= MAX_CHANNEL && link->client.state == OPEN; number++) {
        struct channel *channel = link->client.channels[number];
        while (channel && channel->client.writing) {
            client_continue(channel);
            wrote = true;
        }
    }
    return wrote;
}

void client_wind_down(struct link *link)
{
    for (unsigned number = 1; number <= MAX_CHANNEL && link->client.state == OPEN; number++) {
        struct channel *channel = link->client.channels[number];
        if (!is_usable(channel) || channel->client.awaited)
            continue;
        bool acked = false;
        for (struct delivery *held = any_held(channel); held; held = any_held(channel)) {
            settle(held, ACKED, true);
            acked = true;
        }
        struct transaction *transaction = channel->client.transaction;
        if (transaction && (acked || happened(transaction->begun)))
            commit(channel);
    }
}

static void release_everything(struct link *link)
{
    for (unsigned number = 1; number <= MAX_CHANNEL; number++)
        if (link->client.channels[number])
            client_release_deliveries(link->client.channels[number], REQUEUED);
}

void client_close(struct link *link)
{
    if (link->client.state != OPEN)
        return;
    if (link->plain)
        client_finish_writing(link);
    release_everything(link);
    link->client.state = CLOSING;
    link->client.asked_to_close = true;
    stop_comparing_if_held(link);
    pipe_send_method(link, CLIENT, 0, AMQP_CONNECTION_CLOSE_METHOD,
                     &(amqp_connection_close_t){.reply_code = 200});
}

void client_end(struct link *link, bool lossy)
{
    release_everything(link);
    link->client.state = CLOSED;
    pipe_hang_up(link, CLIENT, lossy);
}

void client_die(struct link *link)
{
    if (link->client.state == CLOSED)
        return;
    link->abandoned = true;
    client_end(link, one_in(&link->world->random, 2));
}
