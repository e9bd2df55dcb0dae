/* Closes sockets without losing what was written to them.
 *
 * Bytes that reach a closed socket draw a reset, and a reset discards whatever the peer has yet to
 * receive. So a finished socket is shut for writing, and read until the peer closes too. */
#ifndef PROXY_NET_LINGER_H
#define PROXY_NET_LINGER_H

#include "proxy/net/stream.h"

#include <sys/queue.h>

struct event_base;

struct lingerers {
    struct event_base *events;
    LIST_HEAD(, lingerer) all;
    size_t count;
    void (*closed)(void *context); /* after each one */
    void *context;
};

/* Takes over the stream. Gives up on a peer that takes nothing for `patience_ms`, and on one that
 * sends anything unless `may_discard`. */
void linger(struct lingerers *lingerers, struct stream stream, uint64_t patience_ms,
            bool may_discard);

void linger_abandon_all(struct lingerers *lingerers);

#endif
