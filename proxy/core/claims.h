/* Ids whose first copy is under way: published and not yet confirmed, or delivered and not yet
 * acked. A later copy waits for the claim to end. */
#ifndef PROXY_CORE_CLAIMS_H
#define PROXY_CORE_CLAIMS_H

#include "proxy/core/keymap.h"
#include "proxy/core/message.h"

#include <sys/queue.h>

struct engine;

/* A STORE_PUBLISHED record's detail: a digest of the headers, and whether the message came back to
 * the application even before its confirm. */
#define DETAIL_DELIVERED UINT64_C(1)
#define DETAIL_HEADERS (STORE_DETAIL_MASK & ~DETAIL_DELIVERED)

struct claim {
    struct keymap_node node;
    struct channel *channel;
    TAILQ_HEAD(, held) waiters;    /* the first is next in line */
    struct tally_row *observed_in; /* in observe mode */
    uint64_t lifetime_ms;
    uint64_t detail;
    union {
        uint64_t route_hash;           /* of a publish */
        struct store_key received_key; /* of a delivery */
    };
    uint64_t ticket; /* that won it in the shared store, or 0 */
    enum store_kind kind;
    bool forwarded;
    bool exclusive; /* else nobody waits for it, and it only records the id if that is still new */
};

struct claim *claim_find(const struct engine *engine, struct store_key key);

/* The record that makes the message a duplicate, unless it is waiting for a claim to end. */
bool claim_find_record(const struct engine *engine, const struct message *message,
                       struct store_record *record);

enum contest {
    CONTEST_WON,
    CONTEST_LOST,   /* another replica has recorded the id */
    CONTEST_UNSURE, /* no memory to spare for a claim */
    CONTEST_OPEN    /* an earlier copy is unsettled, or the shared store has yet to answer */
};

/* Tries to make the message the first copy of its id. May be called again and again. */
enum contest claim_contest(struct channel *channel, struct message *message);

/* Whether the open contest is with another copy, here or on another replica. */
static inline bool claim_is_contested(const struct message *message)
{
    return message->blocker != NULL || message->remote_claim == REMOTE_BUSY;
}

/* For a message that passes: the claim to end when its fate is known, or NULL if it must not be
 * recorded. */
struct claim *claim_for_passing(struct channel *channel, struct message *message);

/* Stops a message's contest, and releases any claim that it holds. */
void claim_withdraw(struct message *message);

/* Each ends the claim, and wakes the copies that wait for it. */
void claim_accept(struct claim *claim);
void claim_release(struct claim *claim);

#endif
