/* A message, or one method, that the proxy has had to copy and keep. */
#ifndef PROXY_CORE_HELD_H
#define PROXY_CORE_HELD_H

#include "proxy/core/buffer.h"
#include "proxy/core/confirms.h"
#include "proxy/core/connection.h"
#include "proxy/core/questions.h"

#include <sys/queue.h>

enum place {
    PLACE_QUEUE,       /* in order: nothing passes it */
    PLACE_PARKED,      /* aside, waiting for an earlier copy */
    PLACE_WOKEN,       /* parked, and due to be judged again */
    PLACE_TRANSACTION, /* until tx.commit */
    PLACES
};

struct held {
    TAILQ_ENTRY(held) link;
    TAILQ_ENTRY(held) waiter_link;
    struct channel *channel;
    struct buffer frames;
    struct keymap_node question; /* under its ticket, while the message is REMOTE_ASKING */
    uint64_t since_ms;
    struct client_tag tag; /* of a parked publish */
    enum side from;
    enum place place;
    bool is_message;
    struct message message;
    uint8_t texts[]; /* what `message` points to */
};

TAILQ_HEAD(held_list, held);

/* For frames that were checked on their way in. */
static inline struct frames frames_in(const struct buffer *buffer)
{
    return (struct frames){buffer_bytes(buffer), buffer->size, SIZE_MAX};
}

/* Joins the back of the lane's queue. `message` is NULL for a method. */
struct held *held_new(struct channel *channel, enum side from, const struct message *message,
                      struct text frames);
void held_append(struct held *held, struct text frames);
void held_replace_frames(struct held *held, struct buffer frames);

/* To the back of that place. */
void held_move(struct held *held, enum place place);
void held_move_to_front(struct held *held, enum place place);

/* Has it judged again before the turn ends. */
void held_wake(struct held *held);

/* If the message is still arriving, the rest of it is skipped. */
void held_free(struct held *held);

#endif
