#include "proxy/core/state.h"
#include "proxy/core/waiting.h"

struct channel *channel_new(struct connection *connection, uint16_t number)
{
    if (number >= connection->channel_slots) {
        size_t slots = min_u64((size_t)number * 2 + 2, UINT16_MAX + 1);
        connection->channels = must_realloc(connection->channels, slots * sizeof(struct channel *));
        while (connection->channel_slots < slots)
            connection->channels[connection->channel_slots++] = NULL;
    }
    struct channel *channel = must_calloc(sizeof *channel);
    channel->connection = connection;
    channel->number = number;
    channel->give_up_ms = NO_DEADLINE;
    lane_init(&channel->lanes[CLIENT]);
    lane_init(&channel->lanes[BROKER]);
    confirms_init(&channel->confirms);
    unacked_init(&channel->unacked);
    connection->channels[number] = channel;

    return channel;
}

/* The broker has forgotten the channel, and with it every publish that it has not confirmed. */
static void forget(struct channel *channel)
{
    waiting_discard(channel, CLIENT, PLACE_PARKED);
    waiting_discard(channel, CLIENT, PLACE_WOKEN);
    transaction_reset(channel);
    unacked_reset(channel);
    confirms_reset(channel);
    consumers_reset(channel);
    /* Ending the channel's own claims may have woken copies on it. */
    channel_ready(channel);
}

void channel_free(struct channel *channel)
{
    struct connection *connection = channel->connection;
    lane_free(channel, CLIENT);
    lane_free(channel, BROKER);
    forget(channel);
    TAILQ_REMOVE(&connection->engine->ready, channel, ready_link);
    connection->channels[channel->number] = NULL;

    free(channel);
}

void channel_ready(struct channel *channel)
{
    if (lane_has_waiting(&channel->lanes[CLIENT]) || lane_has_waiting(&channel->lanes[BROKER]))
        channel->connection->engine->waiters_can_move = true;
    if (channel->ready)
        return;
    channel->ready = true;
    TAILQ_INSERT_TAIL(&channel->connection->engine->ready, channel, ready_link);
    connection_changed(channel->connection);
}

static bool side_is_done(const struct channel *channel, enum side side)
{
    const struct lane *lane = &channel->lanes[side];
    return !channel->close_ok_due[side] && lane->fate.disposition == BETWEEN_MESSAGES &&
           !lane_has_waiting(lane);
}

void channel_run(struct channel *channel)
{
    waiting_release(channel, CLIENT);
    waiting_release(channel, BROKER);
    confirms_flush(channel);
    if (channel->state == CHANNEL_CLOSED && side_is_done(channel, CLIENT) &&
        side_is_done(channel, BROKER))
        channel_free(channel);
}

void channel_emit_method(struct channel *channel, enum side to, amqp_method_number_t method,
                         void *fields)
{
    struct frame_space space;
    channel_emit(channel, to, frame_encode_method(&space, channel->number, method, fields));
}

uint64_t channel_give_up_ms(const struct channel *channel)
{
    return min_u64(channel->give_up_ms, channel->connection->give_up_ms);
}

bool channel_may_wait(struct channel *channel)
{
    if (channel->connection->engine->now_ms >= channel_give_up_ms(channel))
        return false;
    connection_wake_at(channel->connection, channel_give_up_ms(channel));
    return true;
}

bool channel_may_filter(const struct channel *channel)
{
    return channel->unacked.mapped || channel->connection->engine->policy->consume_queue_count > 0;
}

static bool awaits_confirms(const struct channel *channel)
{
    /* Nothing will come of a transaction that was never committed. */
    return channel->connection->engine->now_ms < channel_give_up_ms(channel) &&
           channel->transaction.state != TX_NATIVE &&
           (channel->confirms.claim_count > 0 || channel->unacked.acked.open_count > 0);
}

bool channel_is_busy(const struct channel *channel)
{
    return lane_has_waiting(&channel->lanes[CLIENT]) || awaits_confirms(channel);
}

/* What waits for the application goes now, or is left for the broker to requeue. */
static void flush_deliveries(struct channel *channel)
{
    waiting_wake_all(channel, BROKER);
    waiting_release(channel, BROKER);
}

void channel_client_closes(struct channel *channel)
{
    if (channel->state != CHANNEL_OPEN && channel->state != CHANNEL_ERRORED)
        return;
    confirms_flush(channel);
    channel->state = CHANNEL_CLOSING;
    channel->close_ok_due[BROKER] = true;
    flush_deliveries(channel);
}

void channel_broker_closes(struct channel *channel)
{
    if (channel->state == CHANNEL_OPEN) {
        /* Copies of what was confirmed just before are still owed their acks. */
        waiting_release(channel, CLIENT);
        channel->state = CHANNEL_ERRORED;
    }
    confirms_flush(channel);
    flush_deliveries(channel);
    forget(channel);
}

void channel_client_gone(struct channel *channel)
{
    struct lane *lane = &channel->lanes[CLIENT];
    if (lane->filling != NULL)
        held_free(lane->filling);
    /* Nothing can follow a message that is cut short. */
    if (lane->fate.disposition == FORWARD) {
        waiting_discard(channel, CLIENT, PLACE_PARKED);
        waiting_discard(channel, CLIENT, PLACE_WOKEN);
        confirms_cut_short(channel);
    }
    waiting_wake_all(channel, CLIENT);
    waiting_wake_all(channel, BROKER);
}

void channel_fail(struct channel *channel, const char *reply, amqp_method_number_t method)
{
    struct frame_space space;
    channel->state = CHANNEL_FAILING;
    channel->failure = reply;
    channel->failed_method = method;
    transaction_reset(channel);
    channel_emit(channel, BROKER,
                 encode_close(&space, channel->number, AMQP_PRECONDITION_FAILED, reply, method));
}

static void emit_close_ok(struct channel *channel, enum side to)
{
    channel_emit_method(channel, to, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
}

static void mark_closed(struct channel *channel)
{
    channel->state = CHANNEL_CLOSED;
    channel_broker_closes(channel);
}

/* The channel is anything but open, so only its closing and reopening matter. */
static bool client_method_when_shut(struct channel *channel, const struct frame *frame)
{
    amqp_method_number_t method = frame_method(frame);
    enum channel_state state = channel->state;
    /* The client's own close is owed a close-ok, however long it has waited. */
    if (state == CHANNEL_FAILING)
        return method != AMQP_CHANNEL_CLOSE_METHOD && !channel_may_wait(channel);
    if (state == CHANNEL_CLOSING && method == AMQP_CHANNEL_OPEN_METHOD &&
        !channel->connection->closing) {
        channel->give_up_ms = NO_DEADLINE;
        return !channel_may_wait(channel);
    }

    if (state != CHANNEL_FAILED)
        connection_forward(channel->connection, CLIENT, frame_text(frame));
    if (method == AMQP_CHANNEL_CLOSE_OK_METHOD) {
        channel->close_ok_due[CLIENT] = false;
        mark_closed(channel);
    } else if (method == AMQP_CHANNEL_CLOSE_METHOD && state == CHANNEL_FAILED) {
        emit_close_ok(channel, CLIENT);
    } else if (method == AMQP_CHANNEL_CLOSE_METHOD) {
        channel_client_closes(channel);
    } else if (method == AMQP_CHANNEL_OPEN_METHOD && state == CHANNEL_CLOSED &&
               !channel->connection->closing) {
        channel->state = CHANNEL_OPEN;
        channel->close_ok_due[CLIENT] = false;
        channel->give_up_ms = NO_DEADLINE;
    }
    return true;
}

static void client_settles(struct channel *channel, const struct frame *frame,
                           struct settlement settlement)
{
    if (channel->transaction.state != TX_NONE) {
        transaction_settle(channel, frame, settlement);
        return;
    }
    if (!channel->unacked.mapped)
        connection_forward(channel->connection, CLIENT, frame_text(frame));
    unacked_settle(channel, settlement, channel->unacked.last_tag, channel->unacked.mapped);
}

/* True if the client's frame is to be forwarded as it is. */
static bool recover(struct channel *channel, const struct frame *frame)
{
    struct unacked *unacked = &channel->unacked;
    bool is_async = frame_method(frame) == AMQP_BASIC_RECOVER_ASYNC_METHOD;
    /* Only the reply tells which deliveries have lost their tags. */
    bool needs_reply = is_async && channel_may_filter(channel);
    unacked->recovers_outstanding += !is_async || needs_reply;
    unacked->recovers_unasked += needs_reply;
    transaction_recover(channel);
    flush_deliveries(channel);
    unacked_give_up(channel);
    if (needs_reply) {
        struct reader arguments = frame_arguments(frame);
        channel_emit_method(channel, BROKER, AMQP_BASIC_RECOVER_METHOD,
                            &(amqp_basic_recover_t){.requeue = read_u8(&arguments) & 1});
    }
    return !needs_reply;
}

static bool is_settlement(amqp_method_number_t method)
{
    return method == AMQP_BASIC_ACK_METHOD || method == AMQP_BASIC_NACK_METHOD ||
           method == AMQP_BASIC_REJECT_METHOD;
}

static bool client_method(struct channel *channel, const struct frame *frame)
{
    amqp_method_number_t method = frame_method(frame);
    struct settlement settlement;
    if (is_settlement(method) && decode_settlement(frame, &settlement)) {
        client_settles(channel, frame, settlement);
        return true;
    }
    /* A parked copy may yet go out, and must meet the broker as it was when it was published. */
    if (lane_has_parked(&channel->lanes[CLIENT]))
        return false;

    switch (method) {
    case AMQP_TX_SELECT_METHOD:
    case AMQP_TX_COMMIT_METHOD:
    case AMQP_TX_ROLLBACK_METHOD:
        return transaction_method(channel, frame);
    case AMQP_CONFIRM_SELECT_METHOD:
        if (channel->transaction.state == TX_EMULATED) {
            channel_fail(channel, "PRECONDITION_FAILED - cannot switch from tx to confirm mode",
                         method);
            return true;
        }
        if (channel->transaction.state == TX_NONE)
            confirms_client_selected(channel);
        break;
    case AMQP_CHANNEL_CLOSE_METHOD:
        if (awaits_confirms(channel) && channel_may_wait(channel))
            return false;
        channel_client_closes(channel);
        break;
    case AMQP_BASIC_CONSUME_METHOD:
    case AMQP_BASIC_GET_METHOD:
        if (!consumers_subscribe(channel, frame))
            return false;
        break;
    case AMQP_BASIC_CANCEL_METHOD:
        consumers_client_cancels(channel, frame);
        break;
    case AMQP_BASIC_RECOVER_METHOD:
    case AMQP_BASIC_RECOVER_ASYNC_METHOD:
        if (!recover(channel, frame))
            return true;
        break;
    case AMQP_QUEUE_DECLARE_METHOD:
        channel->consumers.last_declared.size = 0;
        break;
    case AMQP_QUEUE_DELETE_METHOD:
        consumers_queue_deleted(channel, frame);
        break;
    case AMQP_EXCHANGE_DECLARE_METHOD:
    case AMQP_EXCHANGE_BIND_METHOD:
        exchanges_learn(channel->connection, frame);
        break;
    default:
        break;
    }
    connection_forward(channel->connection, CLIENT, frame_text(frame));
    return true;
}

/* The broker's close or close-ok. True if the client is to see it. */
static bool broker_ends(struct channel *channel, amqp_method_number_t method)
{
    struct frame_space space;
    bool is_close = method == AMQP_CHANNEL_CLOSE_METHOD;
    channel->close_ok_due[CLIENT] |= is_close;
    channel->close_ok_due[BROKER] &= is_close;
    channel_ready(channel);
    if (channel->state != CHANNEL_FAILING) {
        /* Any other close-ok answers a close that crossed the broker's, before a reopening. */
        if (is_close)
            channel_broker_closes(channel);
        else if (channel->state == CHANNEL_CLOSING)
            mark_closed(channel);
        return true;
    }
    if (is_close) {
        emit_close_ok(channel, BROKER);
        return false;
    }
    channel_broker_closes(channel);
    channel->state = CHANNEL_FAILED;
    channel_emit(channel, CLIENT,
                 encode_close(&space, channel->number, AMQP_PRECONDITION_FAILED, channel->failure,
                              channel->failed_method));
    return false;
}

/* True if the client is to see the recover-ok. */
static bool recovered(struct channel *channel)
{
    struct unacked *unacked = &channel->unacked;
    flush_deliveries(channel);
    unacked_give_up(channel);
    unacked->recovers_outstanding -= unacked->recovers_outstanding > 0;
    if (unacked->recovers_unasked == 0)
        return true;
    unacked->recovers_unasked--;
    return false;
}

/* True if the frame is to be forwarded now. */
static bool broker_method(struct channel *channel, const struct frame *frame)
{
    amqp_method_number_t method = frame_method(frame);
    struct settlement settlement;
    struct text name;
    if (is_settlement(method) && channel->confirms.broker_confirms &&
        decode_settlement(frame, &settlement)) {
        confirms_from_broker(channel, frame, settlement);
        return false;
    }
    confirms_flush(channel);

    switch (method) {
    case AMQP_CHANNEL_CLOSE_METHOD:
    case AMQP_CHANNEL_CLOSE_OK_METHOD:
        return broker_ends(channel, method);
    case AMQP_BASIC_RECOVER_OK_METHOD:
        return recovered(channel);
    case AMQP_TX_COMMIT_OK_METHOD:
        transaction_committed(channel);
        break;
    case AMQP_BASIC_CONSUME_OK_METHOD:
        consumers_name(channel, frame);
        break;
    case AMQP_BASIC_GET_EMPTY_METHOD:
        consumers_get_answered(channel);
        break;
    case AMQP_QUEUE_DECLARE_OK_METHOD:
        if (decode_leading_name(frame, &name))
            name_set(&channel->consumers.last_declared, name);
        break;
    default:
        break;
    }
    return true;
}

bool channel_method(struct channel *channel, enum side from, const struct frame *frame)
{
    if (from == CLIENT)
        return channel->state == CHANNEL_OPEN ? client_method(channel, frame)
                                              : client_method_when_shut(channel, frame);
    amqp_method_number_t method = frame_method(frame);
    if (method == AMQP_BASIC_CANCEL_METHOD || method == AMQP_BASIC_CANCEL_OK_METHOD)
        return consumers_broker_cancels(channel, frame);
    if (broker_method(channel, frame))
        connection_forward(channel->connection, BROKER, frame_text(frame));
    return true;
}
