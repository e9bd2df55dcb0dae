/* A non-blocking loopback socket, with or without TLS, that carries AMQP frames. */
#ifndef TESTS_BENCH_LOAD_LINK_H
#define TESTS_BENCH_LOAD_LINK_H

#include "tests/bench/load/support.h"

#include <amqp.h>
#include <amqp_framing.h>
#include <netinet/in.h>
#include <openssl/ssl.h>
#include <stdbool.h>

#define PROTOCOL_HEADER "AMQP\0\0\x09\x01"

enum {
    PROTOCOL_HEADER_SIZE = 8,
    FRAME_HEADER_SIZE = 7,
    FRAME_OVERHEAD = 8,
    METHOD_ID_SIZE = 4,
    /* RabbitMQ's defaults. */
    FRAME_MAX = 131072,
    CHANNEL_MAX = 2047,
    HEARTBEAT_SECONDS = 60,
    /* Senders stop adding messages to the output at this size. */
    BATCH_BYTES = 256 * 1024
};

struct buffer {
    uint8_t *bytes;
    size_t start, end, capacity;
};

struct link {
    int socket;
    SSL *tls;
    struct buffer input, output;
    bool ended;
};

/* Valid until the next link_receive. */
struct frame {
    uint8_t type;
    uint16_t channel;
    amqp_method_number_t method; /* 0 unless it is a method frame */
    const uint8_t *payload;      /* after the method's number */
    size_t size;
};

struct sockaddr_in loopback(uint64_t port);

/* NULL if `pem_file` is. */
SSL_CTX *tls_context(const char *pem_file, bool server);

void link_open(struct link *link, int socket, SSL_CTX *tls);
void link_close(struct link *link);

/* Room for `size` more bytes of output, which the caller fills. */
uint8_t *link_extend(struct link *link, size_t size);

/* Adds a frame to the output, and returns its payload for the caller to fill. */
uint8_t *link_add_frame(struct link *link, uint8_t type, uint16_t channel, size_t size);
void link_add_method(struct link *link, uint16_t channel, amqp_method_number_t method,
                     void *fields);
void link_add_ack(struct link *link, uint16_t channel, uint64_t tag, bool multiple);

static inline size_t buffer_size(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

/* True if all the output has gone. */
bool link_send(struct link *link);

/* Reads what has arrived. False if nothing had. */
bool link_receive(struct link *link);
bool link_next_frame(struct link *link, struct frame *frame);

#endif
