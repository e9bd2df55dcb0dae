/* Publishes for a set time, in one of the styles that applications use. */
#include "tests/bench/load/client.h"
#include "tests/bench/load/source.h"
#include "tests/bench/load/tags.h"

#include <hiredis/hiredis.h>

struct publisher {
    const struct options *options;
    SSL_CTX *tls;
    redisContext *redis;
    struct link link;
    struct source source;
    struct tags *channels;
    uint64_t turn; /* picks the next channel */
    uint64_t unconfirmed;
};

/* What an application does when it has no proxy to deduplicate for it. */
static bool claim_in_redis(redisContext *redis, uint64_t number)
{
    redisReply *reply =
        redisCommand(redis, "SET id:%036llx 1 NX EX 600", (unsigned long long)number);
    if (!reply || reply->type == REDIS_REPLY_ERROR)
        errx(1, "Redis: %s", reply ? reply->str : redis->errstr);
    bool won = reply->type != REDIS_REPLY_NIL;
    freeReplyObject(reply);
    return won;
}

static void add_message(struct publisher *publisher)
{
    source_write(&publisher->source, &publisher->link, 1, source_next(&publisher->source), 0);
}

/* False once it has to wait for confirms. */
static bool add_confirmed_batch(struct publisher *publisher)
{
    /* Small batches keep the broker at work while the publisher waits for Redis. */
    size_t batch = publisher->redis ? BATCH_BYTES / 16 : BATCH_BYTES;
    while (buffer_size(&publisher->link.output) < batch) {
        uint64_t channel = publisher->turn % publisher->options->channels;
        if (publisher->unconfirmed == publisher->options->in_flight ||
            !tags_have_room(&publisher->channels[channel]))
            return false;
        uint64_t number = source_next(&publisher->source);
        if (publisher->redis && !claim_in_redis(publisher->redis, number))
            continue;
        source_write(&publisher->source, &publisher->link, (uint16_t)(channel + 1), number, 0);
        tags_issue(&publisher->channels[channel]);
        publisher->turn++;
        publisher->unconfirmed++;
    }
    return true;
}

static void take_confirms(struct publisher *publisher)
{
    struct frame frame;
    while (link_next_frame(&publisher->link, &frame)) {
        if (frame.type == AMQP_FRAME_HEARTBEAT)
            continue;
        if (frame.method != AMQP_BASIC_ACK_METHOD || frame.channel == 0 ||
            frame.channel > publisher->options->channels)
            client_surprised(&frame);
        publisher->unconfirmed -= tags_settle(&publisher->channels[frame.channel - 1], &frame);
    }
}

static void publish_with_confirms(struct publisher *publisher)
{
    struct link *link = &publisher->link;
    while (source_is_running(&publisher->source)) {
        bool more = add_confirmed_batch(publisher);
        if (link_send(link) && more)
            link_receive(link);
        else
            client_await(link);
        take_confirms(publisher);
    }
    while (publisher->unconfirmed > 0) {
        link_send(link);
        client_await(link);
        take_confirms(publisher);
    }
}

static void publish_unconfirmed(struct publisher *publisher)
{
    struct link *link = &publisher->link;
    while (source_is_running(&publisher->source)) {
        while (buffer_size(&link->output) < BATCH_BYTES)
            add_message(publisher);
        if (!link_send(link))
            client_await(link);
        take_confirms(publisher); /* any is a fault */
    }
}

static void publish_in_transactions(struct publisher *publisher)
{
    client_call(&publisher->link, 1, AMQP_TX_SELECT_METHOD, &(amqp_tx_select_t){0});
    while (source_is_running(&publisher->source)) {
        for (uint64_t i = 0; i < publisher->options->in_flight; i++)
            add_message(publisher);
        client_call(&publisher->link, 1, AMQP_TX_COMMIT_METHOD, &(amqp_tx_commit_t){0});
    }
}

static void publish_and_reconnect(struct publisher *publisher)
{
    while (source_is_running(&publisher->source)) {
        add_message(publisher);
        client_expect(&publisher->link, AMQP_BASIC_ACK_METHOD);
        client_disconnect(&publisher->link);
        client_connect(&publisher->link, publisher->options->port, publisher->tls, 1);
        client_select_confirms(&publisher->link, 1);
    }
}

static redisContext *connect_redis(uint64_t port)
{
    redisContext *redis = allocated(redisConnect("127.0.0.1", (int)port));
    if (redis->err)
        errx(1, "Redis: %s", redis->errstr);
    return redis;
}

void run_publisher(const struct options *options)
{
    static const struct style {
        const char *name;
        bool confirms;
        void (*publish)(struct publisher *);
    } styles[] = {
        {"confirms", true, publish_with_confirms},
        {"unconfirmed", false, publish_unconfirmed},
        {"transactions", false, publish_in_transactions},
        {"reconnect", true, publish_and_reconnect},
        {NULL, false, NULL},
    };
    const struct style *style = styles;
    while (style->name && strcmp(style->name, options->style) != 0)
        style++;
    if (!style->name)
        errx(2, "unknown style %s", options->style);

    struct publisher publisher = {
        .options = options,
        .tls = tls_context(options->tls, false),
        .redis = options->redis_port ? connect_redis(options->redis_port) : NULL,
        .channels = allocated(calloc(options->channels, sizeof(struct tags))),
    };
    source_open(&publisher.source, options, AMQP_BASIC_PUBLISH_METHOD);
    client_connect(&publisher.link, options->port, publisher.tls, options->channels);
    if (style->confirms)
        client_select_confirms(&publisher.link, options->channels);

    source_start_clock(&publisher.source);
    style->publish(&publisher);
    /* Without confirms, only close-ok shows that the broker has read everything. */
    client_disconnect(&publisher.link);
    source_report(&publisher.source);

    source_close(&publisher.source);
    free(publisher.channels);
    redisFree(publisher.redis);
    SSL_CTX_free(publisher.tls);
}
