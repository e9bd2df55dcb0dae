/* Where an id might be recorded. A fingerprint can't be undone, so the only way to find an id is to
 * compute its key for each place that the proxy knows of. */
#ifndef PROXY_OPS_PLACES_H
#define PROXY_OPS_PLACES_H

#include "proxy/ops/admin.h"

#include <uthash.h>

enum part {
    PART_VHOST,
    PART_EXCHANGE,
    PART_ROUTING_KEY,
    PART_USER,
    PART_QUEUE,
    PARTS
};

struct part_name {
    const char *flag;
    const char *key; /* in requests and answers */
};

extern const struct part_name part_names[PARTS];

/* What the operator said. A part that was left out has NULL bytes. */
struct query {
    struct text id;
    struct text parts[PARTS];
};

struct place {
    UT_hash_handle hh;
    struct store_key key;
    enum store_kind kind;
    uint64_t window_ms; /* of a publish's route, else UINT64_MAX */

    /* For the inquiry to fill in. */
    struct inquiry *inquiry;
    bool local;
    enum shared_verdict shared;
    uint64_t age_ms;
    uint64_t remaining_ms;

    uint8_t texts[];
};

/* A table with one entry for each key. */
struct place *places_list(const struct admin_target *target, const struct query *query);
void places_free(struct place *places);

struct address place_address(const struct place *place);
struct text place_queue(const struct place *place);

#endif
