/* The contract's definitions, written over what the models know and without fingerprints. */
#ifndef TESTS_SIM_RULES_H
#define TESTS_SIM_RULES_H

#include "tests/sim/world.h"

#define VERSIONS 2

const struct rule *rule_of(const struct world *world, unsigned version,
                           const struct message *message);

/* Whether that version of the policy has been in force at any time since the moment. */
bool in_force_since(const struct world *world, unsigned version, struct moment since);

/* False unless both have an id from that source. */
bool same_id(enum id_kind source, const struct message *a, const struct message *b);
bool same_headers(const struct message *a, const struct message *b);

/* The same id and scope. Both must have come through a proxy. */
bool same_key(const struct rule *rule, const struct message *a, const struct message *b);

/* The same key under either version of the policy. */
bool may_be_copies(const struct world *world, const struct message *a, const struct message *b);

/* Whether nothing but their bodies and other properties tells a return of one from the other's. */
bool may_share_a_return(const struct message *a, const struct message *b);

/* The bounds, over both versions, of how long a record of the message lasts. */
uint64_t shortest_window_ms(const struct world *world, const struct message *message);
uint64_t longest_window_ms(const struct world *world, const struct message *message);

/* A record reaches the shared store, and its answer a replica, up to one timeout late each. */
uint64_t window_slack_ms(const struct world *world);

/* Whether the message's id was received, through this delivery, when the message was judged. That
 * was no later than `until_ms`. False in any doubt. */
bool surely_received(const struct delivery *delivery, const struct message *message,
                     uint64_t until_ms);

/* Whether its connection held the delivery unacked throughout the writing of the message. */
bool surely_held(const struct delivery *delivery, const struct message *message);

/* Its client has left it half written or uncommitted, and other copies may be waiting for it. */
bool is_left_open(const struct message *message);

bool is_filtered(const struct world *world, enum queue queue);

#endif
