/* One socket of a pair: it reads into the core and writes the core's output. */
#ifndef PROXY_NET_LEG_H
#define PROXY_NET_LEG_H

#include "proxy/core/connection.h"
#include "proxy/net/greeting.h"

struct leg {
    struct network *network;
    struct connection *connection;
    const union socket_address *client; /* for logs */
    enum side side;
    struct stream stream;
    struct greeting *greeting; /* until a broker has spoken */
    struct event readable, writable;
    bool reading, writing; /* those events are added */
    bool full;             /* the last write left bytes over, and there has been no room since */
    bool heard;            /* it has sent something */
    bool peer_gone;        /* so what is left in the socket is read despite backpressure */
    bool input_ended;
    bool closed;
};

static inline bool leg_is_open(const struct leg *leg)
{
    return leg->stream.fd >= 0;
}

/* By backpressure. */
static inline bool leg_is_paused(const struct leg *leg)
{
    return leg_is_open(leg) && !leg->reading && !leg->input_ended;
}

void leg_open(struct leg *leg, struct stream stream);

/* Only from the flush callback. */
void leg_write(struct leg *leg);

/* Waits for what the core and the socket now need. Costs nothing while that stays the same. */
void leg_watch(struct leg *leg);

/* Sees that what was written gets to the peer. */
void leg_close(struct leg *leg);

void leg_abandon(struct leg *leg);

#endif
