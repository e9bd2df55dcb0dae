/* The window: which fingerprints were recorded, and how long ago.
 *
 * This is all that the protocol core sees of the local store. Opening, the clock and upkeep are in
 * local.h.
 *
 * No call here fails. A store that is full or broken forgets, and it forgets oldest first: a live
 * record is never lost while an older one can still be found. The core relies on that, because a
 * newer "received" record is what stops an older "published" one from dropping a retry. */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include <stdbool.h>
#include <stdint.h>

struct store;

/* 128 uniformly distributed bits. Keys of different kinds never coincide. */
struct store_key {
    uint64_t words[2];
};

enum store_kind {
    STORE_PUBLISHED,   /* the broker accepted a publish */
    STORE_RECEIVED,    /* the application was handed the id */
    STORE_CONSUMED,    /* the application acked the id from a queue */
    STORE_REPUBLISHED, /* the application published an id that it had received */
    STORE_KINDS
};

#define STORE_DETAIL_BITS 48
#define STORE_DETAIL_MASK ((UINT64_C(1) << STORE_DETAIL_BITS) - 1)

struct store_record {
    uint64_t age_ms;       /* never less than the time that really passed since the put */
    uint64_t remaining_ms; /* above zero */
    uint64_t detail;
};

static inline bool store_key_equal(struct store_key a, struct store_key b)
{
    return a.words[0] == b.words[0] && a.words[1] == b.words[1];
}

/* A hint that the key is about to be looked up or put. */
void store_prefetch(const struct store *store, struct store_key key);

/* Finds the newest record of the key, committed or not, unless its lifetime is over. */
bool store_find(struct store *store, struct store_key key, struct store_record *record);

/* No record is found once it is older than the longest window in force. One with this lifetime is
 * found until then, so it outlasts every older record however the window is changed. */
#define STORE_ANY_WINDOW UINT64_MAX

/* Records the key as of now, in place of any earlier record of it. */
void store_put(struct store *store, enum store_kind kind, struct store_key key,
               uint64_t lifetime_ms, uint64_t detail);

/* False only if no record of the kind can be found, which saves computing a key. */
bool store_may_hold(const struct store *store, enum store_kind kind);

/* Makes every put so far survive the death of the process. Free when there were none. */
void store_commit(struct store *store);

#endif
