/* A client's socket and its broker's, joined by a connection of the core. */
#ifndef PROXY_NET_PAIR_H
#define PROXY_NET_PAIR_H

#include "proxy/net/network.h"

/* Takes over `fd`. The pair frees itself when both sides have finished. */
void pair_open(struct network *network, int fd, const union socket_address *client);

/* The flush callback of engine_end_turn. */
void pair_flush(void *owner);

/* Has each connection forward what waits and tell its client. */
void pair_shut_down_all(struct network *network);

void pair_abandon_all(struct network *network);

#endif
