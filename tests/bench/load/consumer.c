/* Consumes until the broker cancels it, and acks each message by itself. */
#include "tests/bench/load/census.h"
#include "tests/bench/load/client.h"
#include "tests/bench/load/source.h"

static void consume(struct link *link, struct census *census)
{
    struct arrival arrival = {0};
    uint64_t tag = 0;
    for (;;) {
        struct frame frame;
        if (!link_next_frame(link, &frame)) {
            link_send(link);
            client_await(link);
        } else if (frame.method == AMQP_BASIC_DELIVER_METHOD) {
            tag = get_number(frame.payload + 1 + frame.payload[0], 8);
        } else if (frame.method == AMQP_BASIC_CANCEL_METHOD) {
            return;
        } else if (frame.method) {
            client_surprised(&frame);
        } else if (frame.type != AMQP_FRAME_HEARTBEAT && census_take(census, &arrival, &frame)) {
            link_add_ack(link, 1, tag, false);
        }
    }
}

void run_consumer(const struct options *options)
{
    SSL_CTX *tls = tls_context(options->tls, false);
    struct census census;
    census_open(&census);
    struct link link;
    client_connect(&link, options->port, tls, 1);
    client_call(&link, 1, AMQP_BASIC_QOS_METHOD,
                &(amqp_basic_qos_t){.prefetch_count = (uint16_t)options->in_flight});
    client_call(&link, 1, AMQP_BASIC_CONSUME_METHOD,
                &(amqp_basic_consume_t){.queue = amqp_cstring_bytes(options->queue),
                                        .consumer_tag = amqp_cstring_bytes(CONSUMER_TAG)});
    consume(&link, &census);
    client_disconnect(&link);
    census_report(&census);
    census_close(&census);
    SSL_CTX_free(tls);
}
