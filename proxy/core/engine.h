/* The protocol core: what all connections share. It has no sockets, clock or globals.
 *
 * The caller works in turns: set the time, feed any number of connections (connection.h) and store
 * answers, then end the turn. Ending it commits the store and only then offers output, so no
 * confirm leaves before its id is recorded.
 *
 * Running out of memory aborts: the limits keep the core well short of it, and a dead proxy loses
 * nothing that it confirmed. */
#ifndef PROXY_CORE_ENGINE_H
#define PROXY_CORE_ENGINE_H

#include "proxy/core/policy.h"
#include "proxy/core/tally.h"
#include "store/shared.h"

struct engine;

/* A duplicate. The texts last only for the call. */
struct drop {
    struct address address;
    struct text queue; /* set for a skipped delivery, empty for a publish */
    struct text id;
    struct store_key key;
    const char *client;
    uint64_t age_ms; /* of the first copy */
    uint64_t body_size;
    bool observed; /* forwarded all the same */
};

/* Any may be NULL. None may call back into the core. */
struct engine_hooks {
    void (*dropped)(void *context, const struct drop *drop);
    /* A publish went to an address that was not used lately. */
    void (*address_used)(void *context, const struct address *address);
    /* An exchange routes by headers. Keep the key, and give it to the next engine on this store. */
    void (*header_exchange_learned)(void *context, struct store_key key);
    /* The proxy closed a connection or channel. `cause` holds nothing that a peer sent. */
    void (*fault)(void *context, const char *client, enum fault fault, const char *cause);
    /* Auditing failed. `reply` is the broker's own text. */
    void (*audit_failed)(void *context, struct text reply);
    void *context;
};

/* `shared` may be NULL. The policy must last until it is replaced. */
struct engine *engine_new(const struct policy *policy, struct store *store,
                          struct shared_store *shared, struct engine_hooks hooks);

/* Free the connections first. */
void engine_free(struct engine *engine);

/* Applies to open connections too. The old policy may be freed at once. */
void engine_set_policy(struct engine *engine, const struct policy *policy);

void engine_add_header_exchange(struct engine *engine, struct store_key key);

/* Milliseconds on a clock that never steps back. */
void engine_set_time(struct engine *engine, uint64_t now_ms);

void engine_shared_answer(struct engine *engine, const struct shared_answer *answer);

/* Output points into the turn's input rather than copying it, so a turn has room for only so much.
 * When it is full, end it before reading more. */
bool engine_turn_is_full(const struct engine *engine);

/* Calls `flush` with the owner of each connection that changed. It should write that connection's
 * output, look again at what it wants and at its deadline, and may free it. It must not feed input
 * to any connection. */
void engine_end_turn(struct engine *engine, void (*flush)(void *owner));

const struct tally *engine_tally(const struct engine *engine);

#endif
