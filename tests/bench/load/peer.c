#include "tests/bench/load/peer.h"

#include "tests/bench/load/source.h"
#include "tests/bench/load/tags.h"

struct channel {
    struct arrival arrival;
    uint64_t published;
    bool confirming, owed;
};

/* The deliveries to one consumer. */
struct feed {
    struct source source;
    struct tags tags;
    uint64_t unacked;
    uint16_t channel;
};

struct peer {
    struct link link;
    const struct options *options;
    struct census *census;
    bool greeted;
    uint64_t prefetch;
    struct feed *feed;
    size_t owed_count;
    uint16_t owed[CHANNEL_MAX + 1]; /* the channels that have publishes to confirm */
    struct channel channels[CHANNEL_MAX + 1];
};

struct peer *peer_open(int socket, SSL_CTX *tls, const struct options *options,
                       struct census *census)
{
    struct peer *peer = allocated(calloc(1, sizeof *peer));
    link_open(&peer->link, socket, tls);
    peer->options = options;
    peer->census = census;
    return peer;
}

static void end_feed(struct peer *peer)
{
    source_close(&peer->feed->source);
    free(peer->feed);
    peer->feed = NULL;
}

void peer_close(struct peer *peer)
{
    if (peer->feed)
        end_feed(peer);
    link_close(&peer->link);
    free(peer);
}

const struct link *peer_link(const struct peer *peer)
{
    return &peer->link;
}

static void greet(struct peer *peer)
{
    amqp_field_value_t yes = {.kind = AMQP_FIELD_KIND_BOOLEAN, .value.boolean = 1};
    amqp_table_entry_t able[] = {{amqp_cstring_bytes("publisher_confirms"), yes},
                                 {amqp_cstring_bytes("basic.nack"), yes}};
    amqp_table_entry_t capabilities = {amqp_cstring_bytes("capabilities"),
                                       {.kind = AMQP_FIELD_KIND_TABLE, .value.table = {2, able}}};
    link_add_method(&peer->link, 0, AMQP_CONNECTION_START_METHOD,
                    &(amqp_connection_start_t){.version_minor = 9,
                                               .server_properties = {1, &capabilities},
                                               .mechanisms = amqp_cstring_bytes("PLAIN"),
                                               .locales = amqp_cstring_bytes("en_US")});
    peer->link.input.start += PROTOCOL_HEADER_SIZE;
    peer->greeted = true;
}

/* Like RabbitMQ, it answers a run of publishes with one ack. */
static void confirm(struct peer *peer)
{
    for (size_t i = 0; i < peer->owed_count; i++) {
        struct channel *channel = &peer->channels[peer->owed[i]];
        link_add_ack(&peer->link, peer->owed[i], channel->published, true);
        channel->owed = false;
    }
    peer->owed_count = 0;
}

static void take_content(struct peer *peer, const struct frame *frame)
{
    struct channel *channel = &peer->channels[frame->channel];
    if (!census_take(peer->census, &channel->arrival, frame) || !channel->confirming)
        return;
    channel->published++;
    if (!channel->owed)
        peer->owed[peer->owed_count++] = frame->channel;
    channel->owed = true;
}

static void start_feed(struct peer *peer, uint16_t channel)
{
    if (peer->feed || peer->prefetch == 0)
        errx(1, "the stand-in takes one consumer a connection, with a prefetch limit");
    peer->feed = allocated(calloc(1, sizeof *peer->feed));
    source_open(&peer->feed->source, peer->options, AMQP_BASIC_DELIVER_METHOD);
    peer->feed->channel = channel;
    link_add_method(&peer->link, channel, AMQP_BASIC_CONSUME_OK_METHOD,
                    &(amqp_basic_consume_ok_t){amqp_cstring_bytes(CONSUMER_TAG)});
}

/* True if it stopped only because the batch is full. */
static bool feed_batch(struct peer *peer)
{
    struct feed *feed = peer->feed;
    if (source_is_running(&feed->source)) {
        for (; feed->unacked < peer->prefetch && tags_have_room(&feed->tags); feed->unacked++) {
            if (buffer_size(&peer->link.output) >= BATCH_BYTES)
                return true;
            source_write(&feed->source, &peer->link, feed->channel, source_next(&feed->source),
                         tags_issue(&feed->tags));
        }
    } else if (feed->unacked == 0) {
        source_report(&feed->source);
        link_add_method(&peer->link, feed->channel, AMQP_BASIC_CANCEL_METHOD,
                        &(amqp_basic_cancel_t){amqp_cstring_bytes(CONSUMER_TAG), true});
        end_feed(peer);
    }
    return false;
}

static void answer(struct peer *peer, const struct frame *frame)
{
    /* The answers that have any field have one empty string. */
    amqp_channel_open_ok_t empty = {0};
    confirm(peer);
    link_add_method(&peer->link, frame->channel, frame->method + 1, &empty);
}

static void take_method(struct peer *peer, const struct frame *frame)
{
    switch (frame->method) {
    case AMQP_BASIC_PUBLISH_METHOD:
    case AMQP_CONNECTION_TUNE_OK_METHOD:
        return;
    case AMQP_BASIC_ACK_METHOD:
        if (!peer->feed)
            errx(1, "an ack with no delivery");
        peer->feed->unacked -= tags_settle(&peer->feed->tags, frame);
        return;
    case AMQP_CONNECTION_START_OK_METHOD:
        link_add_method(&peer->link, 0, AMQP_CONNECTION_TUNE_METHOD,
                        &(amqp_connection_tune_t){CHANNEL_MAX, FRAME_MAX, HEARTBEAT_SECONDS});
        return;
    case AMQP_BASIC_CONSUME_METHOD:
        start_feed(peer, frame->channel);
        return;
    case AMQP_CONFIRM_SELECT_METHOD:
        peer->channels[frame->channel].confirming = true;
        if (!(frame->payload[0] & 1)) /* no-wait */
            answer(peer, frame);
        return;
    case AMQP_BASIC_QOS_METHOD:
        peer->prefetch = get_number(frame->payload + 4, 2);
        answer(peer, frame);
        return;
    case AMQP_CHANNEL_CLOSE_METHOD:
        answer(peer, frame);
        peer->channels[frame->channel] = (struct channel){0};
        return;
    case AMQP_CONNECTION_OPEN_METHOD:
    case AMQP_CONNECTION_CLOSE_METHOD:
    case AMQP_CHANNEL_OPEN_METHOD:
    case AMQP_TX_SELECT_METHOD:
    case AMQP_TX_COMMIT_METHOD:
        answer(peer, frame);
        return;
    default:
        errx(1, "the stand-in does not know method %u.%u", frame->method >> 16,
             frame->method & 0xffff);
    }
}

void peer_serve(struct peer *peer)
{
    link_receive(&peer->link);
    if (!peer->greeted && buffer_size(&peer->link.input) >= PROTOCOL_HEADER_SIZE)
        greet(peer);
    struct frame frame;
    while (link_next_frame(&peer->link, &frame)) {
        if (frame.channel > CHANNEL_MAX)
            errx(1, "a frame on channel %d", frame.channel);
        if (frame.method)
            take_method(peer, &frame);
        else if (frame.type != AMQP_FRAME_HEARTBEAT)
            take_content(peer, &frame);
    }
    confirm(peer);

    bool more;
    do
        more = peer->feed && feed_batch(peer);
    while (link_send(&peer->link) && more);
}
