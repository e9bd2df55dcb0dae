/* One client and its link to the broker, as bytes in and bytes out.
 *
 * After any call here that is not const, the engine's turn must be ended (engine.h). */
#ifndef PROXY_CORE_CONNECTION_H
#define PROXY_CORE_CONNECTION_H

#include "proxy/core/engine.h"

#include <sys/uio.h>

struct connection;

enum side {
    CLIENT,
    BROKER,
    SIDES
};

#define NO_DEADLINE UINT64_MAX

/* Call on accept: the handshake's time limit starts here. `client` is an address, for logs. */
struct connection *connection_new(struct engine *engine, const char *client, void *owner);

/* At any time. Ids still unconfirmed stay unseen. */
void connection_free(struct connection *connection);

/* Logins that the broker would grant on the strength of the proxy's own address or certificate. */
struct login_guard {
    bool refuse_guest;    /* guest and ANONYMOUS */
    bool refuse_external; /* SASL EXTERNAL */
};

/* Connect to the broker when there first is output for it, then call this. If no broker answers,
 * call connection_input_ended(BROKER) instead. */
void connection_upstream_ready(struct connection *connection, struct login_guard guard);

/* False is backpressure: leave the bytes in the socket. */
bool connection_wants_input(const struct connection *connection, enum side from);

/* Read into this space, then call connection_received, with 0 if nothing came, before any other
 * call into the core. */
struct iovec connection_input_space(struct connection *connection, enum side from);
void connection_received(struct connection *connection, enum side from, size_t size);

/* End of file, or a read error. */
void connection_input_ended(struct connection *connection, enum side from);

/* A write error. Output to that side is discarded from here on. Keep reading from it: what the peer
 * sent before it left still counts. */
void connection_output_failed(struct connection *connection, enum side to);

/* A socket has room again, or the deadline has come. */
void connection_wake(struct connection *connection);

/* The proxy is stopping: forward whatever waits, and tell the client (320, CONNECTION_FORCED). */
void connection_shut_down(struct connection *connection);

/* Only from the flush callback. Lists the next bytes to write and returns the number of spans.
 * Bytes that were not sent are offered again later, perhaps at another address. */
size_t connection_output(const struct connection *connection, enum side to, struct iovec *spans,
                         size_t room);
void connection_sent(struct connection *connection, enum side to, size_t size);

/* All output for that side is sent and no more will come: close its socket. The client's side can
 * finish first, while the broker's stays open for confirms. Free the connection when both have. */
bool connection_finished(const struct connection *connection, enum side side);

/* The broker forgets such messages as it sends them, so reading on behind a client that has gone
 * would empty their queue. */
bool connection_consumes_without_acks(const struct connection *connection);

/* When to call connection_wake, on the engine's clock. */
uint64_t connection_deadline(const struct connection *connection);

#endif
