/* Which exchanges route by headers. Two messages to one of those are no duplicates unless their
 * headers agree, since they may be for different queues. */
#ifndef PROXY_CORE_EXCHANGES_H
#define PROXY_CORE_EXCHANGES_H

#include "proxy/amqp/frame.h"
#include "proxy/core/keymap.h"

struct connection;

struct exchanges {
    struct keymap by_headers;
    struct keymap links; /* to exchanges that may yet turn out to route by headers */
};

bool exchange_routes_by_headers(const struct connection *connection, struct text exchange);

/* From the client's exchange.declare or exchange.bind. */
void exchanges_learn(struct connection *connection, const struct frame *frame);

void exchanges_free(struct exchanges *exchanges);

#endif
