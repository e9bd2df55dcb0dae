/* A peer counts any traffic as a heartbeat. What the proxy swallows must not make a live peer look
 * dead, and what it answers by itself must not make a dead one look alive. */
#ifndef PROXY_CORE_HEARTBEATS_H
#define PROXY_CORE_HEARTBEATS_H

#include "proxy/core/connection.h"

/* About the traffic from one side to the other. */
struct pulse {
    uint64_t heard_ms;
    uint64_t written_ms;
    uint64_t unrelayed_ms; /* when input first came that led to no output */
    bool heard;            /* in this turn */
    bool unrelayed;
    bool unread; /* the side is not being listened to, so its silence means nothing */
    bool masked; /* the other side has had output since this one was last heard */
};

/* Call when the turn's output is otherwise complete. */
void heartbeats_keep_up(struct connection *connection);

/* Call after the flush. */
void heartbeats_end_turn(struct connection *connection);

/* Call on a deadline. Ends a side that has been silent behind the proxy's own traffic. */
void heartbeats_check(struct connection *connection);

#endif
