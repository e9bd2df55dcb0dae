/* One channel's map from the broker's confirm tags to the client's.
 * They drift apart because the broker never sees a dropped duplicate. */
#ifndef PROXY_CORE_CONFIRMS_H
#define PROXY_CORE_CONFIRMS_H

#include "proxy/core/buffer.h"
#include "proxy/core/keymap.h"
#include "proxy/core/message.h"
#include "proxy/core/tags.h"

/* Its own type, so that it can't be taken for the broker's. 0 if the client wants no confirm. */
struct client_tag {
    uint64_t n;
};

/* A publish whose fate is unknown, under the broker's tag. */
struct sent {
    struct tagged tagged;
    struct client_tag client_tag;
    struct claim *claim;
    uint64_t return_match; /* 0 if it can't be returned */
    bool client_wants_return;
};

struct confirms {
    bool broker_confirms;
    bool client_confirms;
    bool diverged; /* until then the broker's confirms pass byte for byte */
    bool nacked;   /* since a transaction cleared this */
    uint64_t last_sent;
    uint64_t last_owed;
    size_t claim_count; /* in `sent` */
    struct tags sent;
    struct tags owed;      /* the client's unanswered tags */
    struct settlement run; /* the answer for the lowest tags, still growing */
    struct buffer strays;  /* tags settled behind one that is not */
};

void confirms_init(struct confirms *confirms);

/* The client has sent confirm.select. */
void confirms_client_selected(struct channel *channel);

/* Puts the broker's side in confirm mode, unseen by the client. Call between messages. */
void confirms_require(struct channel *channel);

/* Call for each publish in the client's order. */
struct client_tag confirms_next_tag(struct channel *channel);

/* Call for each publish in the broker's order. Takes over the claim, if any. */
void confirms_forwarded(struct channel *channel, const struct message *message,
                        struct client_tag tag, struct claim *claim);
void confirms_dropped(struct channel *channel, struct client_tag tag);

/* The publish that was forwarded last will never be finished. */
void confirms_cut_short(struct channel *channel);

void confirms_from_broker(struct channel *channel, const struct frame *frame,
                          struct settlement settlement);

/* Settles everything outstanding, for a transaction's end. */
void confirms_settle_all(struct channel *channel, bool accepted);

/* Sends the client the answers that are ready. */
void confirms_flush(struct channel *channel);

void confirms_trim(struct confirms *confirms);

/* Releases the claims, answers nothing, and starts afresh. */
void confirms_reset(struct channel *channel);

#endif
