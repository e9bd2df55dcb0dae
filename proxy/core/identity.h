/* Fingerprints: the keys under which ids are stored.
 *
 * They are part of the store's format, and replicas that share a store must agree on them. */
#ifndef PROXY_CORE_IDENTITY_H
#define PROXY_CORE_IDENTITY_H

#include "proxy/core/policy.h"
#include "store/store.h"

/* Everything that must match besides the id, digested once so that each id costs one hash. */
struct scope {
    struct store_key digest;
};

struct scope identity_publish_scope(unsigned parts, const struct address *address);

/* For STORE_CONSUMED, or for STORE_RECEIVED with an empty `queue`. */
struct scope identity_delivery_scope(enum store_kind kind, struct text vhost, struct text queue);

/* A scope narrowed by one more part, such as a CC header. */
struct scope identity_narrow(struct scope scope, struct text label, struct text value);

/* The first half of SHA-256(scope, id). */
struct store_key identity_key(struct scope scope, struct text id);

#define KEY_BATCH_SIZE 32
#define KEY_BLOCK_SIZE 64

/* Keys that are computed together. One hash waits on its own rounds, and one lookup on memory, but
 * back to back they overlap. Set `store` and a `count` of 0 to begin. */
struct key_batch {
    const struct store *store;
    size_t count;
    struct store_key *keys[KEY_BATCH_SIZE];
    bool hashed[KEY_BATCH_SIZE];
    uint8_t blocks[KEY_BATCH_SIZE][KEY_BLOCK_SIZE];
};

/* Sets `key` to identity_key(scope, id), at the latest in key_batch_finish. */
void key_batch_add(struct key_batch *batch, struct scope scope, struct text id,
                   struct store_key *key);

/* Also tells the store that the keys are about to be looked up. Leaves the batch empty. */
void key_batch_finish(struct key_batch *batch);

/* The STORE_REPUBLISHED key that goes with a STORE_RECEIVED key. */
struct store_key identity_republished_key(struct store_key received);

/* The key under which an attempt at a STORE_PUBLISHED key is noted, whatever comes of it. */
struct store_key identity_attempted_key(struct store_key published);

/* With ID_BODY the id is the body's SHA-256 in lower-case hex, as sha256sum prints it. */
#define BODY_ID_SIZE 64

/* `next` yields the body piece by piece, and false at its end. */
struct text identity_body_id(bool (*next)(void *context, struct text *piece), void *context,
                             char id[BODY_ID_SIZE]);

#endif
