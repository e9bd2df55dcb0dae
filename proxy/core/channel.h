/* One channel: its life, and the methods on it that the proxy acts on. */
#ifndef PROXY_CORE_CHANNEL_H
#define PROXY_CORE_CHANNEL_H

#include "proxy/core/consumers.h"
#include "proxy/core/lane.h"
#include "proxy/core/returns.h"
#include "proxy/core/transactions.h"
#include "proxy/core/unacked.h"

enum channel_state {
    CHANNEL_CLOSED,
    CHANNEL_OPEN,
    CHANNEL_CLOSING, /* the client's close has gone to the broker */
    CHANNEL_ERRORED, /* the broker's close has gone to the client */
    CHANNEL_FAILING, /* the proxy's close has gone to the broker */
    CHANNEL_FAILED   /* and then to the client */
};

struct channel {
    struct connection *connection;
    uint16_t number;
    enum channel_state state;
    /* Closes can cross, and the number is in use until both are answered. */
    bool close_ok_due[SIDES];
    bool ready; /* listed in the engine */
    TAILQ_ENTRY(channel) ready_link;
    uint64_t give_up_ms; /* set by the client's close */
    struct lane lanes[SIDES];
    struct confirms confirms;
    struct returns returns;
    struct transaction transaction;
    struct unacked unacked;
    const char *failure;
    amqp_method_number_t failed_method;
    struct consumers consumers;
};

struct channel *channel_new(struct connection *connection, uint16_t number);
void channel_free(struct channel *channel);

/* Acts on a method without content. False if it must be offered again later. */
MUST_USE bool channel_method(struct channel *channel, enum side from, const struct frame *frame);

/* Sends a frame of the proxy's own, at the next gap between that direction's messages. */
void channel_emit(struct channel *channel, enum side to, struct text frame);
void channel_emit_method(struct channel *channel, enum side to, amqp_method_number_t method,
                         void *fields);

/* Has channel_run called before the turn ends. */
void channel_ready(struct channel *channel);

/* Releases what can go and sends the confirms that are ready. May free a closed channel. */
void channel_run(struct channel *channel);

/* When all waiting on this channel ends. */
uint64_t channel_give_up_ms(const struct channel *channel);

/* False once that time has come. Until then, makes sure that the channel is run at that time. */
bool channel_may_wait(struct channel *channel);

/* Whether deliveries on it are being skipped, or could come to be. */
bool channel_may_filter(const struct channel *channel);

/* Whether closing now would forget a publish, or the fate of an id. */
bool channel_is_busy(const struct channel *channel);

/* Closes it towards both sides, with 406. `reply` must last. */
void channel_fail(struct channel *channel, const char *reply, amqp_method_number_t method);

/* The same for each channel, when the whole connection goes. */
void channel_client_closes(struct channel *channel);
void channel_broker_closes(struct channel *channel);
void channel_client_gone(struct channel *channel);

#endif
