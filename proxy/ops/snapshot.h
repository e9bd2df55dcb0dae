/* Every figure that the proxy reports, at one moment. */
#ifndef PROXY_OPS_SNAPSHOT_H
#define PROXY_OPS_SNAPSHOT_H

#include "proxy/net/server.h"
#include "store/shared/redis.h"

struct snapshot {
    struct tally tally; /* its rows last until the next turn */
    struct server_stats server;
    struct store_stats store;
    struct shared_stats shared;
    bool has_shared_store;
    uint64_t window_ms; /* the longest */
    uint64_t reload_failures;
};

struct snapshot_source {
    void (*take)(void *context, struct snapshot *snapshot);
    void *context;
};

#endif
