/* What the core knows about one message, in either direction. */
#ifndef PROXY_CORE_MESSAGE_H
#define PROXY_CORE_MESSAGE_H

#include "proxy/amqp/methods.h"
#include "proxy/core/identity.h"
#include "proxy/core/tally.h"

struct channel;

/* Where a claim in the shared store stands. */
enum remote {
    REMOTE_UNASKED,
    REMOTE_ASKING,
    REMOTE_WON,
    REMOTE_SEEN,
    REMOTE_BUSY,
    REMOTE_UNAVAILABLE
};

enum verdict {
    VERDICT_PASS,
    VERDICT_DROP,    /* a duplicate */
    VERDICT_WAIT,    /* ask again when woken; if it waits too long, it passes */
    VERDICT_REQUEUE, /* a delivery that goes back to the broker */
    VERDICT_DISCARD  /* the broker has it still, or has no use for it */
};

struct message {
    /* Read from its frames, and from the policy at that time. */
    struct envelope envelope;
    struct text id;
    struct store_key key; /* with REASON_FIRST: STORE_PUBLISHED, or STORE_CONSUMED for a delivery */
    struct tally_row *row; /* NULL for a delivery that is not filtered */
    uint64_t body_size;
    uint64_t headers_digest;
    uint64_t window_ms;
    uint64_t rule_window_ms; /* before any TTL header */
    enum reason reason;      /* REASON_FIRST if it is to be judged, else why not */
    bool observe;
    bool has_own_key; /* the first of `received_keys` is that of `id` */
    uint8_t received_key_count;

    union {
        struct {
            uint64_t route_hash;
            uint64_t return_match;
            uint64_t policy_generation; /* under which `return_match` was made */
            bool drop_republishes;
            bool false_returns; /* the broker would return it though it was routed */
            /* As they stood on arrival, since the application may ack while this waits. */
            bool received;
            bool marked; /* delivered within the longest window, if no longer counted as received */
            bool held_here;
            uint8_t republished_keys; /* a bit for each of `received_keys` */
            bool needs_retry_header;
        } publish;
        struct {
            struct store_key consumer;
            struct store_key published_key;
            bool has_published_key;
            bool carries_retry_mark;
            bool no_ack;
            bool drains_queue;
        } delivery;
    };

    /* The state of its judging. */
    enum reason outcome;   /* what to count it as if it passes */
    struct held *held;     /* NULL until it has to wait */
    struct claim *claim;   /* its own */
    struct claim *blocker; /* the earlier copy's, while it waits for that */
    uint64_t age_ms;       /* of the first copy */
    enum remote remote_claim;
    bool waited;

    /* These stay uninitialised where unused. */
    struct store_key received_keys[POLICY_MAX_ID_SOURCES];
    char id_space[BODY_ID_SIZE];
};

static inline enum verdict pass_as(struct message *message, enum reason reason)
{
    message->outcome = reason;
    return VERDICT_PASS;
}

enum description {
    DESCRIBED,
    DESCRIPTION_NEEDS_BODY,
    DESCRIPTION_MALFORMED,
    DESCRIPTION_TOO_DEEP
};

/* Parses and fingerprints, and decides nothing, so it may run ahead of earlier messages. `body` is
 * all the body frames, or NULL if they are not at hand. The keys are set once `keys` is finished.
 */
MUST_USE enum description message_describe(struct channel *channel, const struct frame *method,
                                           const struct frame *header, const struct frames *body,
                                           struct key_batch *keys, struct message *message);

/* Counts a message that passes. Returns the claim to end when its fate is known, if any. */
struct claim *message_pass(struct channel *channel, struct message *message);

/* Counts a duplicate and tells the hook of it. */
void message_report_duplicate(struct channel *channel, const struct message *message);

#endif
