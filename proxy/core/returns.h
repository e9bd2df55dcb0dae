/* Matches basic.return to outstanding publishes. A return has no tag, so it is matched by route,
 * size and id. Every publish that it could mean counts as returned, and the client gets it if it
 * could mean one that the client made mandatory. */
#ifndef PROXY_CORE_RETURNS_H
#define PROXY_CORE_RETURNS_H

#include "proxy/core/confirms.h"

/* All tags are the broker's. */
struct returns {
    struct keymap twins; /* by return_match; filled only when a return comes */
    uint64_t indexed_through;
    uint64_t doubted_through; /* a return that matched nothing could mean any of these */
    uint64_t last_wanted;
    uint64_t policy_generation;
    uint64_t old_policy_through; /* these may have taken their id from another source */
    bool wanted_unlisted;        /* a mandatory publish with no entry may still come back */
};

/* Notes a publish that the client made mandatory. */
void returns_expect(struct channel *channel);

/* Call before a publish is numbered, with the policy under which it was described. */
void returns_check_policy(struct channel *channel, uint64_t generation);

/* Whether the client should see the return. */
bool returns_match(struct channel *channel, const struct message *returned);

/* Call once for each entry as it is settled. True if it may have been returned. */
bool returns_settle(struct returns *returns, const struct sent *sent);

void returns_reset(struct returns *returns);

#endif
