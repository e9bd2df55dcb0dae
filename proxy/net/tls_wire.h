/* Carries one session's records between OpenSSL and the socket, many to a system call. */
#ifndef PROXY_NET_TLS_WIRE_H
#define PROXY_NET_TLS_WIRE_H

#include "proxy/net/tcp.h"

#include <openssl/ssl.h>

#define WIRE_BATCH ((size_t)256 * 1024)

/* Used by one session at a time, from the start of an operation to wire_end_operation. */
struct wire_buffers {
    BIO_METHOD *method;
    bool batched; /* records are taken from `incoming`, not from the socket */
    size_t incoming_start, incoming_end;
    size_t outgoing_size;
    uint8_t incoming[WIRE_BATCH];
    uint8_t outgoing[WIRE_BATCH];
};

struct wire {
    struct wire_buffers *buffers;
    int fd;
    uint8_t *backlog; /* records that the socket would not take */
    size_t backlog_size;
    bool heard;         /* the peer has sent something */
    bool peer_is_plain; /* and it wasn't TLS */
    bool input_ended;
    bool output_failed; /* hidden from OpenSSL, so that reading can go on */
};

BIO_METHOD *wire_method_new(void);
BIO *wire_bio_new(struct wire *wire);

/* Reads once. For the rest of the operation OpenSSL gets those bytes and no others. */
void wire_fetch_batch(struct wire *wire, size_t most);
bool wire_batch_is_used_up(const struct wire *wire);

/* Sends what OpenSSL wrote, and leaves the shared buffers empty for the next session. */
void wire_end_operation(struct wire *wire);

void wire_flush(struct wire *wire);

/* Whether bytes begin as a TLS alert or handshake record does. */
bool wire_is_tls(const void *bytes, size_t size);

#endif
