/* What one seed turns on. Each run has only some features, so that rare pairs of them meet. */
#ifndef TESTS_SIM_SCENARIO_H
#define TESTS_SIM_SCENARIO_H

#include "proxy/core/policy.h"
#include "tests/sim/random.h"

#define MAX_REPLICAS 3
#define MAX_CHANNEL 4 /* the negotiated channel-max, low so that clients meet the audit channel */

#define ID_HEADER_NAME "x-id"
#define TTL_HEADER_NAME "x-cache-ttl"
#define BYPASS_HEADER_NAME "x-dedup-bypass"
#define AUDIT_EXCHANGE_NAME "audit"

#define SHORTEST_WINDOW_MS 3000
#define LONGEST_WINDOW_MS 600000

enum feature {
    /* What applications do */
    TRANSACTIONS,
    CONSUMERS,
    REPUBLISHES,
    MANY_ROUTES,
    ODD_HEADERS,
    CLOSES,
    MISUSE,
    CLIENT_DEATHS,
    /* What a healthy broker and network do */
    NACKS,
    RETURNS,
    HEARTBEATS,
    SMALL_SOCKETS,
    /* What the operator chose */
    SHARED,
    FILTERED_QUEUES,
    AUDIT,
    ODD_RULES,
    /* Faults: a run with none of these is calm */
    STALLS,
    BLOCKING,
    BROKER_ERRORS,
    LINK_CUTS,
    RESTARTS,
    SHUTDOWNS,
    FORGETTING,
    SHARED_OUTAGES,
    RELOADS,
    TIGHT_LIMITS,
    FLOOD,
    FEATURES
};

enum rule_index {
    EVENTS_RULE,
    DEFAULT_RULE,
    RULES
};

struct settings {
    struct rule rules[RULES];
    struct policy policy;
};

struct scenario {
    bool has[FEATURES];
    bool calm;
    bool lockstep; /* peers read all there is, so that how the proxy batches can't steer the run */
    unsigned steps;
    unsigned settle_odds; /* how rarely everything in flight arrives at once */
    unsigned replicas;
    unsigned clients;
    unsigned channels;
    unsigned ids;
    struct settings settings[2]; /* a reload switches between them */
};

void scenario_draw(struct scenario *scenario, bool lockstep, struct random *random);

#endif
