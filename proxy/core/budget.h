/* The memory that a connection holds, and what happens as it nears the limits. */
#ifndef PROXY_CORE_BUDGET_H
#define PROXY_CORE_BUDGET_H

#include "proxy/core/connection.h"

struct budget {
    size_t waiting[SIDES];    /* bytes that will leave with no further input */
    size_t parked_deliveries; /* likewise, but reading on may be what frees them */
    size_t pinned;            /* bytes that won't */
    size_t entries;           /* unconfirmed publishes, unacked deliveries and consumers */
    size_t reported;          /* this connection's part of the engine's total */
    size_t firm_reported;
    bool tight; /* no new id is claimed or tracked */
};

/* Whether to stop reading until some of the side's waiting messages have left. */
bool budget_pauses(const struct connection *connection, enum side from);

/* A read may end up held whole, so reads shrink as the limits come nearer. */
size_t budget_read_size(const struct connection *connection);

/* Call after each read. Closes a connection that has grown past a limit. */
void budget_enforce(struct connection *connection);

void budget_report(struct connection *connection);

#endif
