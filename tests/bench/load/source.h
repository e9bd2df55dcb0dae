/* The stream of messages to send. Each has a number, which decides its id, route and body, so
 * a duplicate is a number sent again. The body starts with the number, for the census. */
#ifndef TESTS_BENCH_LOAD_SOURCE_H
#define TESTS_BENCH_LOAD_SOURCE_H

#include "tests/bench/load/link.h"
#include "tests/bench/load/options.h"

#define CONSUMER_TAG "bench"

struct source {
    const struct options *options;
    uint64_t sent, unique;
    uint64_t random;
    uint64_t start_ns;

    /* A method frame and a header frame, and where each part that varies lies in them. */
    struct buffer head;
    size_t header_at, id_at, exchange_at, routing_key_at;
};

/* `method` is basic.publish or basic.deliver. */
void source_open(struct source *source, const struct options *options, amqp_method_number_t method);
void source_close(struct source *source);

void source_start_clock(struct source *source);

/* True until the time is up, and on a slow machine until there has been a duplicate to check. */
bool source_is_running(const struct source *source);

uint64_t source_next(struct source *source);

/* `delivery_tag` is 0 for a publish. */
void source_write(const struct source *source, struct link *link, uint16_t channel, uint64_t number,
                  uint64_t delivery_tag);

void source_report(const struct source *source);

#endif
