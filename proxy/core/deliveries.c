#include "proxy/core/deliveries.h"

#include "proxy/core/claims.h"
#include "proxy/core/received.h"
#include "proxy/core/retries.h"
#include "proxy/core/state.h"

static bool is_get(const struct message *message)
{
    return message->envelope.method == AMQP_BASIC_GET_OK_METHOD;
}

static enum verdict judge_id(struct channel *channel, struct message *message)
{
    const struct engine *engine = channel->connection->engine;
    struct store_record record;
    bool recorded = claim_find_record(engine, message, &record);
    /* A new mark wakes no one, so a copy that waits heeds it only when that wait ends. */
    bool is_waiting = claim_is_contested(message) || message->remote_claim == REMOTE_ASKING;
    if (message->delivery.carries_retry_mark ||
        ((recorded || !is_waiting) && retry_is_marked(engine, message->received_keys[0])))
        return pass_as(message, REASON_REPUBLISH);
    message->outcome = REASON_UNSURE;
    if (channel->unacked.untracked.count > 0)
        return VERDICT_PASS;
    if (recorded) {
        message->age_ms = record.age_ms;
        return VERDICT_DROP;
    }

    enum contest contest = claim_contest(channel, message);
    if (contest == CONTEST_WON)
        return pass_as(message, REASON_FIRST);
    if (contest == CONTEST_LOST)
        return VERDICT_DROP;
    return contest == CONTEST_UNSURE || (message->observe && claim_is_contested(message))
               ? VERDICT_PASS
               : VERDICT_WAIT;
}

/* The broker has requeued the delivery, or is about to, so its tag must not be settled. */
static bool tags_are_void(const struct channel *channel)
{
    return channel->state != CHANNEL_OPEN || channel->unacked.recovers_outstanding > 0;
}

/* Each no-ack delivery to a client that is leaving is lost, which is worse than an id unseen. */
static void stop_delaying_departure(struct channel *channel)
{
    struct connection *connection = channel->connection;
    uint64_t now = connection->engine->now_ms;
    connection->loses_deliveries |= connection->outboxes[CLIENT].closed;
    uint64_t *give_up_ms = connection->loses_deliveries || connection->give_up_ms != NO_DEADLINE
                               ? &connection->give_up_ms
                               : &channel->give_up_ms;
    if (*give_up_ms == NO_DEADLINE && !connection->loses_deliveries)
        return;
    *give_up_ms = min_u64(*give_up_ms, now);
    connection_wake_at(connection, now);
}

enum verdict delivery_judge(struct channel *channel, struct message *message)
{
    if (message->delivery.drains_queue && message->held == NULL)
        stop_delaying_departure(channel);
    if (channel->connection->outboxes[CLIENT].closed)
        return VERDICT_DISCARD;
    if (!channel->unacked.mapped)
        return VERDICT_PASS;
    bool needs_ack = !message->delivery.no_ack;
    if (tags_are_void(channel) && (needs_ack || is_get(message)))
        return is_get(message) ? pass_as(message, REASON_UNSURE) : VERDICT_DISCARD;
    if (message->row == NULL || message->reason != REASON_FIRST)
        return pass_as(message, message->reason);

    enum verdict verdict = judge_id(channel, message);
    if (verdict == VERDICT_DROP && message->observe)
        return pass_as(message, REASON_OBSERVED);
    if (verdict != VERDICT_WAIT)
        return verdict;
    /* Nothing may be delivered after the end of its channel or its consumer. */
    if (channel->state != CHANNEL_OPEN)
        return VERDICT_PASS;
    const struct consumer *consumer = consumer_find(channel, message);
    if (consumer == NULL || consumer->ending)
        return needs_ack ? VERDICT_REQUEUE : VERDICT_PASS;
    return VERDICT_WAIT;
}

static void settle_unseen(struct channel *channel, const struct message *message,
                          amqp_method_number_t method)
{
    struct frame_space space;
    struct settlement settlement = {method, message->envelope.delivery_tag, .requeue = true};
    if (!message->delivery.no_ack)
        channel_emit(channel, BROKER, encode_settlement(&space, channel->number, settlement));
    if (is_get(message))
        consumers_get_again(channel);
}

static void hand_over(struct channel *channel, struct message *message, uint8_t *method_frame)
{
    struct engine *engine = channel->connection->engine;
    received_mark(engine, message);
    /* More parts or retries under this id may be further back in the queue. */
    if (message->row != NULL && message->outcome == REASON_REPUBLISH)
        retry_mark(engine, message->received_keys[0]);
    if (message->reason != REASON_FIRST)
        message->outcome = message->reason;
    struct claim *claim = message->row != NULL ? message_pass(channel, message) : NULL;
    uint64_t tag = unacked_add(channel, message, claim);
    if (tag != message->envelope.delivery_tag)
        envelope_set_delivery_tag(&message->envelope, method_frame, tag);
    if (is_get(message))
        consumers_get_answered(channel);
}

struct fate delivery_conclude(struct channel *channel, struct message *message,
                              enum verdict verdict, uint8_t *method_frame)
{
    if (verdict == VERDICT_PASS) {
        hand_over(channel, message, method_frame);
        return (struct fate){.disposition = FORWARD};
    }
    if (verdict == VERDICT_DROP) {
        message_report_duplicate(channel, message);
        settle_unseen(channel, message, AMQP_BASIC_ACK_METHOD);
    } else if (verdict == VERDICT_REQUEUE) {
        settle_unseen(channel, message, AMQP_BASIC_REJECT_METHOD);
    } else {
        channel->unacked.has_abandoned = true;
    }
    return (struct fate){.disposition = SKIP};
}
