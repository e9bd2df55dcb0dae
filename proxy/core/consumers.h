/* Which queue a delivery comes from, and whether it wants an ack. */
#ifndef PROXY_CORE_CONSUMERS_H
#define PROXY_CORE_CONSUMERS_H

#include "proxy/core/keymap.h"
#include "proxy/core/message.h"

struct consumer {
    struct keymap_node node;
    uint64_t generation;   /* of the policy that `row` follows */
    struct tally_row *row; /* NULL unless the queue is filtered */
    struct scope scope;
    bool no_ack;
    bool queue_deleted;
    bool ending; /* its parked deliveries must go now */
    bool cancel_ok_unasked;
    bool drains_queue; /* no-ack, and not for direct replies */
    struct name queue;
};

struct consumers {
    struct keymap by_tag;    /* one whose tag the broker has yet to pick is under a number */
    uint64_t unnamed_asked;  /* the last such number */
    uint64_t unnamed_named;  /* the last that got its tag */
    struct consumer *getter; /* stands for basic.get */
    size_t gets_outstanding;
    struct name last_declared;
};

/* The client's basic.consume or basic.get. False if it must wait for an earlier get's reply. */
MUST_USE bool consumers_subscribe(struct channel *channel, const struct frame *frame);

/* basic.consume-ok. */
void consumers_name(struct channel *channel, const struct frame *frame);

/* The client's basic.cancel, which may be rewritten. */
void consumers_client_cancels(struct channel *channel, const struct frame *frame);

/* The broker's basic.cancel or cancel-ok. Forwards it. False if it must be offered again later. */
MUST_USE bool consumers_broker_cancels(struct channel *channel, const struct frame *frame);

/* The client's queue.delete. Not every client is told that this ends the queue's consumers. */
void consumers_queue_deleted(struct channel *channel, const struct frame *frame);

void consumers_get_answered(struct channel *channel);

/* Asks for another message in place of one that was skipped. */
void consumers_get_again(struct channel *channel);

struct store_key consumer_key(const struct envelope *envelope);

/* NULL if it is unknown. */
struct consumer *consumer_find(struct channel *channel, const struct message *delivery);

void consumers_reset(struct channel *channel);

#endif
