#include "proxy/core/state.h"
#include "proxy/core/waiting.h"

struct deferred_settlement {
    struct settlement settlement;
    uint64_t last_seen;
};

void transaction_settle(struct channel *channel, const struct frame *frame,
                        struct settlement settlement)
{
    struct deferred_settlement deferred = {settlement, channel->unacked.last_tag};
    buffer_append(&channel->transaction.settlements,
                  (struct text){(const uint8_t *)&deferred, sizeof deferred});
    channel->connection->budget.pinned += sizeof deferred;
    channel->unacked.settled_ms = channel->connection->engine->now_ms;
    if (transaction_is_native(&channel->transaction))
        connection_forward(channel->connection, CLIENT, frame_text(frame));
}

static void forget_settlements(struct channel *channel)
{
    struct buffer *settlements = &channel->transaction.settlements;
    channel->connection->budget.pinned -= settlements->size;
    buffer_free(settlements);
}

static void apply_settlements(struct channel *channel, bool relay)
{
    struct text all = buffer_text(&channel->transaction.settlements);
    struct deferred_settlement deferred;
    for (size_t at = 0; at < all.size; at += sizeof deferred) {
        memcpy(&deferred, all.bytes + at, sizeof deferred);
        unacked_settle(channel, deferred.settlement, deferred.last_seen, relay);
    }
    forget_settlements(channel);
}

static void reply(struct channel *channel, amqp_method_number_t method)
{
    channel_emit_method(channel, CLIENT, method, &(amqp_tx_select_ok_t){0});
}

static void release_publishes(struct channel *channel)
{
    struct held_list *held_back = &channel->lanes[CLIENT].places[PLACE_TRANSACTION];
    channel->transaction.state = TX_EMULATED_COMMITTING;
    channel->confirms.nacked = false;
    for (struct held *held; (held = TAILQ_LAST(held_back, held_list)) != NULL;) {
        held->since_ms = channel->connection->engine->now_ms;
        held_move_to_front(held, PLACE_QUEUE);
    }
    struct held *held;
    TAILQ_FOREACH (held, &channel->lanes[CLIENT].places[PLACE_QUEUE], link) {
        if (!held->is_message)
            break;
        waiting_judge_ahead(held);
    }
}

static bool commit_emulated(struct channel *channel)
{
    /* Publishes from before tx.select are waited for first, so that their nacks fail no commit. */
    if (channel->confirms.sent.open_count > 0 && channel_may_wait(channel))
        return false;
    if (lane_has(&channel->lanes[CLIENT], PLACE_TRANSACTION)) {
        release_publishes(channel);
        return false;
    }

    bool published = channel->transaction.state == TX_EMULATED_COMMITTING;
    channel->transaction.state = TX_EMULATED;
    if (published && channel->confirms.sent.open_count > 0) {
        /* The client is leaving, and the outcome is unknown. */
        forget_settlements(channel);
    } else if (published && channel->confirms.nacked) {
        channel_fail(channel, "PRECONDITION_FAILED - partial tx completion", AMQP_TX_COMMIT_METHOD);
    } else {
        apply_settlements(channel, true);
        reply(channel, AMQP_TX_COMMIT_OK_METHOD);
    }
    return true;
}

static bool emulate(struct channel *channel, amqp_method_number_t method)
{
    if (method == AMQP_TX_COMMIT_METHOD)
        return commit_emulated(channel);
    if (method == AMQP_TX_ROLLBACK_METHOD) {
        waiting_discard(channel, CLIENT, PLACE_TRANSACTION);
        forget_settlements(channel);
    }
    channel->transaction.state = TX_EMULATED;
    reply(channel,
          method == AMQP_TX_SELECT_METHOD ? AMQP_TX_SELECT_OK_METHOD : AMQP_TX_ROLLBACK_OK_METHOD);
    return true;
}

static void commit_native(struct channel *channel)
{
    channel->transaction.commits_outstanding++;
    apply_settlements(channel, false);
    if (channel->confirms.claim_count > 0) {
        channel->transaction.state = TX_NATIVE_COMMITTING;
        return;
    }
    channel->returns.wanted_unlisted |= channel->confirms.sent.open_count > 0;
    confirms_settle_all(channel, true);
}

static bool must_emulate(const struct channel *channel)
{
    return channel->confirms.broker_confirms || channel_may_filter(channel);
}

bool transaction_method(struct channel *channel, const struct frame *frame)
{
    struct transaction *transaction = &channel->transaction;
    amqp_method_number_t method = frame_method(frame);
    /* The broker refuses tx.select after the client's own confirm.select. */
    bool selects = method == AMQP_TX_SELECT_METHOD && transaction->state == TX_NONE &&
                   !channel->confirms.client_confirms;
    if (transaction->state >= TX_EMULATED || (selects && must_emulate(channel)))
        return emulate(channel, method);
    if (transaction->state == TX_NATIVE_COMMITTING && channel_may_wait(channel))
        return false;

    if (selects) {
        transaction->state = TX_NATIVE;
    } else if (transaction->state == TX_NATIVE && method == AMQP_TX_COMMIT_METHOD) {
        commit_native(channel);
    } else if (transaction->state == TX_NATIVE && method == AMQP_TX_ROLLBACK_METHOD) {
        confirms_settle_all(channel, false);
        forget_settlements(channel);
    }
    connection_forward(channel->connection, CLIENT, frame_text(frame));
    return true;
}

void transaction_committed(struct channel *channel)
{
    struct transaction *transaction = &channel->transaction;
    if (transaction->commits_outstanding == 0 || --transaction->commits_outstanding > 0)
        return;
    channel->returns.wanted_unlisted = false;
    if (transaction->state != TX_NATIVE_COMMITTING)
        return;
    transaction->state = TX_NATIVE;
    confirms_settle_all(channel, true);
    channel_ready(channel);
}

void transaction_recover(struct channel *channel)
{
    /* The broker has not seen the held acks, so it requeues those messages too. */
    if (channel->transaction.state == TX_EMULATED)
        forget_settlements(channel);
}

void transaction_reset(struct channel *channel)
{
    waiting_discard(channel, CLIENT, PLACE_TRANSACTION);
    forget_settlements(channel);
    channel->transaction = (struct transaction){0};
}
