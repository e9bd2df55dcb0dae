/* One channel's deliveries that the application has not settled, and the map from the tags that it
 * sees to the broker's. They differ once a delivery is skipped, or is passed by later ones. */
#ifndef PROXY_CORE_UNACKED_H
#define PROXY_CORE_UNACKED_H

#include "proxy/core/message.h"
#include "proxy/core/tags.h"

struct unacked {
    struct tags entries;
    struct tags acked; /* claims that wait for the confirms of publishes made before their ack */
    bool mapped;       /* a filtered queue has delivered here; until then acks pass byte for byte */
    uint64_t last_tag;
    uint64_t highest_broker_tag;
    size_t late_count;  /* entries that were handed over after one with a higher broker tag */
    bool has_abandoned; /* a delivery was left, unseen, for the broker to requeue */
    uint64_t settled_ms;
    unsigned recovers_outstanding;
    unsigned recovers_unasked; /* of those, the ones whose reply the client doesn't expect */

    /* Deliveries that there was no memory to track. While any is unsettled nothing is skipped, so
     * their tags differ from the broker's by a constant. */
    struct {
        uint64_t count;
        uint64_t first;
        uint64_t last;
        uint64_t offset;
    } untracked;
};

void unacked_init(struct unacked *unacked);

/* Numbers a delivery that goes to the application. Takes over the claim, if any. */
uint64_t unacked_add(struct channel *channel, const struct message *delivery, struct claim *claim);

/* The application's ack, nack or reject takes effect. A `multiple` one with tag 0 reaches as far as
 * `last_seen`. With `relay`, the broker is told, in its own numbering. */
void unacked_settle(struct channel *channel, struct settlement settlement, uint64_t last_seen,
                    bool relay);

/* Call when confirms have come. */
void unacked_publishes_settled(struct channel *channel);

/* The broker requeues everything. */
void unacked_give_up(struct channel *channel);

void unacked_reset(struct channel *channel);

#endif
