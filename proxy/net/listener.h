/* The listening sockets: one for each address of the --listen host. */
#ifndef PROXY_NET_LISTENER_H
#define PROXY_NET_LISTENER_H

#include "proxy/net/address.h"
#include "proxy/net/server.h"

struct listener;

struct listener_hooks {
    /* Takes over `fd`. */
    void (*accepted)(void *context, int fd, const union socket_address *client);
    /* There was no descriptor for this client, and it has been disconnected. */
    void (*turned_away)(void *context, const union socket_address *client);
    void *context;
};

/* NULL, with the cause in `error`. */
struct listener *listener_open(struct event_base *events, const struct endpoint *endpoint,
                               struct listener_hooks hooks, char *error, size_t error_size);

/* Accepts the clients that have already connected, and no more after them. */
void listener_stop(struct listener *listener);

void listener_free(struct listener *listener);

/* Whether a connection to `target` would come back to this listener. */
bool listener_is_at(const struct listener *listener, const union socket_address *target);

#endif
