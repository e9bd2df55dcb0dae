/* What an inquiry found, and what the operator should make of it. */
#ifndef PROXY_OPS_FINDINGS_H
#define PROXY_OPS_FINDINGS_H

#include "proxy/ops/places.h"

static inline bool place_is_recorded(const struct place *place)
{
    return place->local || place->shared == SHARED_SEEN;
}

static inline bool place_is_found(const struct place *place)
{
    return place_is_recorded(place) || place->shared == SHARED_BUSY;
}

/* Records that differ only in the headers that went into their keys. No flag can part them. */
bool places_look_alike(const struct place *a, const struct place *b);

/* True for a record that makes a message a duplicate, as opposed to a mark that protects one. */
bool place_is_match(const struct place *place);

json_t *place_to_json(const struct place *place, const struct admin_target *target);

/* The one match that the query means, or NULL if there is none or it is in doubt. */
const struct place *findings_choose(const struct place *places, const struct query *query);

/* Which flags would find a match, or pick one of several. False if there is just one. */
bool findings_advise(const struct place *places, const struct query *query,
                     const struct policy *policy, struct problem *advice);

#endif
