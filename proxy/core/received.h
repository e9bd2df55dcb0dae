/* Ids that the application was handed, and may therefore publish again on purpose. */
#ifndef PROXY_CORE_RECEIVED_H
#define PROXY_CORE_RECEIVED_H

#include "proxy/core/message.h"

struct connection;
struct engine;

/* One connection holds deliveries of one id unacked. */
struct hold;

/* What one unacked delivery holds: an id for each id source. */
struct holds {
    struct hold *first;
    struct hold **more; /* NULL, or ended by NULL */
};

/* False if no id at all counts as received. */
bool received_any(const struct connection *connection);

void received_mark(struct engine *engine, const struct message *delivery);
/* The id was just recorded as consumed. While that record lasts, a publish of the id must be known
 * for a retry, even once it no longer counts as received. */
void received_outlast_ack(struct engine *engine, struct store_key key);

struct holds received_hold(struct connection *connection, const struct message *delivery);

/* True if the application published one of the ids meanwhile. */
bool received_let_go(struct engine *engine, struct holds holds);

/* Notes in the publish whether its ids count as received now. */
void received_inspect(const struct connection *connection, struct message *publish);

/* The publish is forwarded, so its received ids must come back to the application. */
void received_republished(struct engine *engine, const struct message *publish);

#endif
