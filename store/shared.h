/* One window across replicas: what the protocol core sees of the shared store.
 *
 * A question that returns true gets exactly one answer, within the store's timeout and never from
 * inside a call made here. One that returns false gets none: the store is known to be unavailable.
 * The caller picks each ticket, and never uses one twice. */
#ifndef STORE_SHARED_H
#define STORE_SHARED_H

#include "store/store.h"

struct shared_store;

enum shared_verdict {
    SHARED_WON,    /* the claim is the caller's, and is renewed until it is accepted or released */
    SHARED_SEEN,   /* the key is recorded */
    SHARED_BUSY,   /* someone else holds a live claim */
    SHARED_ABSENT, /* neither recorded nor claimed */
    SHARED_UNAVAILABLE
};

struct shared_answer {
    struct store_key key;
    uint64_t ticket;
    enum shared_verdict verdict;
    uint64_t age_ms;       /* with SHARED_SEEN */
    uint64_t remaining_ms; /* with SHARED_SEEN */
};

typedef void shared_answer_fn(void *context, const struct shared_answer *answer);

/* Answers WON, SEEN, BUSY or UNAVAILABLE. A record at least `window_ms` old counts as absent. */
bool shared_claim(struct shared_store *shared, struct store_key key, uint64_t ticket,
                  uint64_t window_ms);

/* Ends a claim that was won with `ticket`, and records the key. If another replica has taken the
 * claim over or recorded the key, its word stands. With a ticket that won nothing, the key is
 * recorded only if it is absent. */
void shared_accept(struct shared_store *shared, struct store_key key, uint64_t ticket,
                   uint64_t lifetime_ms);

/* Ends a claim that was won with `ticket`, and records nothing. */
void shared_release(struct shared_store *shared, struct store_key key, uint64_t ticket);

#endif
