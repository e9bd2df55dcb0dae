/* What the command line asks of the load generator, and the roles that it can play. */
#ifndef TESTS_BENCH_LOAD_OPTIONS_H
#define TESTS_BENCH_LOAD_OPTIONS_H

#include <stdint.h>

struct options {
    uint64_t port;
    uint64_t duration_ms;
    uint64_t in_flight; /* unconfirmed publishes, publishes a transaction, or the prefetch */
    uint64_t channels;
    uint64_t connections;
    uint64_t redis_port; /* if set, the publisher deduplicates for itself */
    const char *style;   /* confirms, unconfirmed, transactions or reconnect */
    const char *tls;     /* a PEM file with the broker's certificate and key, or NULL */

    uint64_t first;        /* the number of the first message */
    uint64_t repeat_every; /* one message in this many is a duplicate; 0 for none */
    uint64_t reach;        /* a duplicate repeats one of this many latest ids */

    uint64_t size;
    uint64_t headers;
    uint64_t id_length;
    const char *id_header; /* or NULL for message-id */
    uint64_t exchanges;    /* 0 for the default exchange */
    uint64_t routing_keys; /* 0 for the queue's name */
    const char *queue;
};

/* Each prints its results as lines of JSON, and exits the process on any surprise. */
void run_publisher(const struct options *options);
void run_consumer(const struct options *options);
void run_crowd(const struct options *options);
void run_broker(const struct options *options);

#endif
