/* Transactions. The broker runs them, unless the proxy needs its side of the channel in confirm
 * mode or must ack skipped deliveries there. Then they are emulated: publishes and acks are held
 * until tx.commit, the publishes go by the usual path, and the acks and commit-ok follow their
 * confirms. */
#ifndef PROXY_CORE_TRANSACTIONS_H
#define PROXY_CORE_TRANSACTIONS_H

#include "proxy/amqp/methods.h"
#include "proxy/core/buffer.h"

struct channel;

enum transaction_state {
    TX_NONE,
    TX_NATIVE,
    TX_NATIVE_COMMITTING, /* and ids depend on the answer */
    TX_EMULATED,
    TX_EMULATED_COMMITTING
};

struct transaction {
    enum transaction_state state;
    unsigned commits_outstanding; /* at the broker */
    struct buffer settlements;    /* the application's, not yet in effect */
};

static inline bool transaction_is_native(const struct transaction *transaction)
{
    return transaction->state == TX_NATIVE || transaction->state == TX_NATIVE_COMMITTING;
}

/* tx.select, commit or rollback from the client. False if it must be offered again later. */
MUST_USE bool transaction_method(struct channel *channel, const struct frame *frame);

/* An ack, nack or reject inside a transaction. */
void transaction_settle(struct channel *channel, const struct frame *frame,
                        struct settlement settlement);

/* The broker's tx.commit-ok. */
void transaction_committed(struct channel *channel);

/* The client's basic.recover. */
void transaction_recover(struct channel *channel);

void transaction_reset(struct channel *channel);

#endif
