/* What the server's connections share. Private to this layer. */
#ifndef PROXY_NET_NETWORK_H
#define PROXY_NET_NETWORK_H

#include "proxy/net/linger.h"
#include "proxy/net/listener.h"
#include "proxy/net/outages.h"
#include "proxy/net/profile.h"
#include "proxy/net/turn.h"

#define OUT_OF_DESCRIPTORS "out of file descriptors; raise the limit (ulimit -n)"

struct network {
    struct event_base *events;
    struct evdns_base *dns;
    struct turn turn;
    struct profile *profile;
    struct listener *listener;
    struct tls_scratch *tls_scratch;
    struct outages outages;
    struct lingerers lingerers;
    LIST_HEAD(, pair) pairs;
    size_t pair_count;
    struct server_stats stats;
    struct event all_closed; /* activated when a drain has nothing left to wait for */
};

static inline void network_check_drained(struct network *network)
{
    if (network->stats.draining && network->pair_count == 0 && network->lingerers.count == 0)
        event_active(&network->all_closed, 0, 0);
}

#endif
