/* Dropped copies go to the audit exchange over a channel that the client never sees, so that an
 * error there closes only that channel. */
#ifndef PROXY_CORE_AUDIT_H
#define PROXY_CORE_AUDIT_H

#include "proxy/core/lane.h"

struct audit {
    uint16_t channel; /* 0 if none is open */
    bool closing;
    uint64_t retry_ms;
    uint64_t last_sent;
    struct tags unconfirmed;
};

/* Whether to keep a dropped publish for audit_send. */
bool audit_wants(struct connection *connection, const struct message *message);

/* `frames` is the whole message. */
void audit_send(struct connection *connection, struct frames frames);

/* A frame with the audit channel's number. */
enum intake audit_take_frame(struct connection *connection, enum side from,
                             const struct frame *frame);

/* The broker's connection.close, which may be over the audit channel. */
void audit_connection_closes(struct connection *connection, const struct frame *close);

void audit_reset(struct connection *connection);

#endif
