/* Finds a broker for one client: each upstream in order and each of its addresses, except that
 * those which failed lately come last. */
#ifndef PROXY_NET_DIAL_H
#define PROXY_NET_DIAL_H

#include "proxy/net/network.h"

struct dial;

/* The broker that took the connection. */
struct callee {
    struct endpoint upstream;
    union socket_address address;
    bool shown_certificate;
};

/* Takes over the stream. `callee` is NULL if no broker answered. The dial is gone afterwards. */
typedef void dial_done_fn(void *context, struct stream stream, const struct callee *callee);

/* `done` runs from the event loop, never inside this call. */
struct dial *dial_start(struct network *network, const union socket_address *client, int client_fd,
                        dial_done_fn *done, void *context);

void dial_cancel(struct dial *dial);

/* The broker took the connection but never spoke AMQP: logs that, and has it tried last. */
void dial_report_useless(struct network *network, const struct callee *callee, const char *cause);

#endif
