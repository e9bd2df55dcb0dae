/* Host names to addresses, without blocking and without a cache. */
#ifndef PROXY_NET_RESOLVER_H
#define PROXY_NET_RESOLVER_H

#include "proxy/net/address.h"

struct event_base;
struct evdns_base;
struct lookup;

/* Follows /etc/resolv.conf and /etc/hosts, either of which may be missing. */
struct evdns_base *resolver_new(struct event_base *events);

/* Call outside the event loop, after freeing everything that looks names up. */
void resolver_free(struct event_base *events, struct evdns_base *dns);

#define LOOKUP_MAX_ADDRESSES 16

struct lookup_result {
    union socket_address addresses[LOOKUP_MAX_ADDRESSES];
    size_t count;
    const char *problem; /* when there are none */
};

typedef void lookup_done_fn(void *context, const struct lookup_result *result);

/* `done` runs from the event loop, never inside this call, and the lookup is then gone. */
struct lookup *lookup_start(struct event_base *events, struct evdns_base *dns, const char *host,
                            uint16_t port, lookup_done_fn *done, void *context);

void lookup_cancel(struct lookup *lookup);

struct addrinfo;

/* The different addresses in a getaddrinfo list. */
void lookup_collect(struct lookup_result *result, const struct addrinfo *list);

#endif
