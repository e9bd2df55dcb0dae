/* Bytes on their way to one side. What is forwarded is only pointed at, and is copied only if the
 * socket has not taken it by the end of the turn. */
#ifndef PROXY_CORE_OUTBOX_H
#define PROXY_CORE_OUTBOX_H

#include "proxy/core/buffer.h"

#include <sys/uio.h>

struct span {
    const uint8_t *bytes; /* NULL for the next bytes of `copies` */
    size_t size;
};

struct outbox {
    struct buffer backlog; /* goes first */
    struct buffer copies;
    struct span *spans;
    size_t span_capacity;
    size_t first_span;
    size_t span_count;
    bool closed;  /* nothing more is added */
    bool written; /* something was added; the heartbeat logic clears this */
};

/* The bytes must last until outbox_end_turn. */
void outbox_borrow(struct outbox *outbox, struct text text);
void outbox_copy(struct outbox *outbox, struct text text);

size_t outbox_list(const struct outbox *outbox, struct iovec *spans, size_t room);
void outbox_sent(struct outbox *outbox, size_t size);
void outbox_end_turn(struct outbox *outbox);

static inline bool outbox_is_empty(const struct outbox *outbox)
{
    return outbox->backlog.size == 0 && outbox->first_span == outbox->span_count;
}

/* Between turns: gives back spare memory. */
void outbox_trim(struct outbox *outbox);

/* Closes it and throws the contents away. */
void outbox_discard(struct outbox *outbox);

#endif
