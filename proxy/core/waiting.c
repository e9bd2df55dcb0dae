#include "proxy/core/waiting.h"

#include "proxy/core/claims.h"
#include "proxy/core/deliveries.h"
#include "proxy/core/publishes.h"
#include "proxy/core/received.h"
#include "proxy/core/state.h"

/* However briskly its consumer is acking others. */
#define DELIVERY_WAIT_CAP_MS 60000
/* Each wake-up judges all parked copies again, so their deadlines are gathered. */
#define DEADLINE_GRAIN_MS 50
#define RECHECK_MS 1000
#define MIN_POLL_MS 2
#define MAX_POLL_MS 200
/* Two replicas can each hold a claim that the other's head waits for, or hold alternate ones and
 * move one round trip at a time. Letting go undoes both. */
#define YIELD_AFTER_MS 200

/* A publish can't be judged yet, whatever it is. */
static bool publishes_are_shut_out(const struct channel *channel)
{
    enum transaction_state transaction = channel->transaction.state;
    return transaction == TX_EMULATED || transaction == TX_NATIVE_COMMITTING ||
           channel->state == CHANNEL_FAILING;
}

static enum verdict judge(struct channel *channel, enum side from, struct message *message)
{
    return from == CLIENT ? publish_judge(channel, message) : delivery_judge(channel, message);
}

/* Time in a queue that moves is not waiting. Behind a head that ran out of time it is, or each
 * copy would add its own full wait. */
static uint64_t wait_began_ms(const struct held *held)
{
    const struct lane *lane = &held->channel->lanes[held->from];
    return held->place == PLACE_QUEUE ? max_u64(held->since_ms, lane->moved_ms) : held->since_ms;
}

static uint64_t wait_ends_ms(const struct held *held)
{
    const struct channel *channel = held->channel;
    /* It has yet to learn whether there is a copy to wait for. The store has its own timeout. */
    if (held->message.remote_claim == REMOTE_ASKING && !held->message.waited)
        return channel->connection->engine->now_ms + RECHECK_MS;
    if (held->from == BROKER)
        return min_u64(max_u64(held->since_ms, channel->unacked.settled_ms) + WAIT_LIMIT_MS,
                       held->since_ms + DELIVERY_WAIT_CAP_MS);

    const struct connection *own = channel->connection;
    const struct claim *blocker = held->message.blocker;
    const struct connection *firsts = blocker != NULL ? blocker->channel->connection : own;
    if (own->blocked || firsts->blocked)
        return own->engine->now_ms + RECHECK_MS;
    return max_u64(wait_began_ms(held), max_u64(own->unblocked_ms, firsts->unblocked_ms)) +
           WAIT_LIMIT_MS;
}

static void plan_poll(const struct held *held)
{
    struct connection *connection = held->channel->connection;
    struct lane *lane = &held->channel->lanes[held->from];
    uint64_t now = connection->engine->now_ms;
    uint64_t due =
        now + max_u64(MIN_POLL_MS, min_u64((now - wait_began_ms(held)) / 2, MAX_POLL_MS));
    if (lane->poll_ms == 0 || due < lane->poll_ms)
        lane->poll_ms = due;
    connection_wake_at(connection, lane->poll_ms);
}

/* Judges a held message whose turn it is. True if it is gone. */
static bool resolve(struct held *held)
{
    struct channel *channel = held->channel;
    struct connection *connection = channel->connection;
    struct message *message = &held->message;
    enum verdict verdict = judge(channel, held->from, message);
    if (verdict == VERDICT_WAIT) {
        if (claim_is_contested(message) && !message->waited)
            connection->engine->tally.waits++;
        message->waited |= claim_is_contested(message);
        uint64_t grains = (wait_ends_ms(held) + DEADLINE_GRAIN_MS - 1) / DEADLINE_GRAIN_MS;
        uint64_t ends_ms = min_u64(grains * DEADLINE_GRAIN_MS, channel_give_up_ms(channel));
        if (connection->engine->now_ms < ends_ms) {
            connection_wake_at(connection, ends_ms);
            if (message->remote_claim == REMOTE_BUSY)
                plan_poll(held);
            return false;
        }
        verdict = VERDICT_PASS;
    } else if (held->place == PLACE_QUEUE && message->waited) {
        channel->lanes[held->from].moved_ms = connection->engine->now_ms;
    }
    lane_carry_out(channel, held->from, message, verdict, frames_in(&held->frames),
                   channel->lanes[held->from].filling != held);
    held_free(held);
    return true;
}

void waiting_judge_ahead(struct held *held)
{
    struct channel *channel = held->channel;
    if (channel->connection->engine->shared != NULL && held->is_message &&
        held->place == PLACE_QUEUE && !channel->lanes[held->from].claims_yielded &&
        (held->from == BROKER || channel->transaction.state != TX_EMULATED))
        judge(channel, held->from, &held->message);
}

static void judge_queue_ahead(struct lane *lane)
{
    struct held *held;
    TAILQ_FOREACH (held, &lane->places[PLACE_QUEUE], link)
        waiting_judge_ahead(held);
}

/* Later publishes may pass only a copy whose first went before them on the same channel. */
static bool may_be_passed(const struct held *held)
{
    const struct claim *blocker = held->message.blocker;
    if (held->from == BROKER)
        return claim_is_contested(&held->message);
    return blocker != NULL && blocker->forwarded && blocker->channel == held->channel &&
           !transaction_is_native(&held->channel->transaction);
}

static void park(struct held *held)
{
    if (held->from == CLIENT) {
        held->tag = confirms_next_tag(held->channel);
        held->channel->confirms.diverged = true;
    }
    held_move(held, PLACE_PARKED);
}

static void note_stuck(struct held *head)
{
    struct connection *connection = head->channel->connection;
    struct lane *lane = &head->channel->lanes[head->from];
    if (connection->engine->shared == NULL || !head->message.waited || lane->claims_yielded)
        return;
    lane->yield_ms = max_u64(head->since_ms, lane->reclaimed_ms) + YIELD_AFTER_MS;
    connection_wake_at(connection, lane->yield_ms);
}

/* True if the head has left the queue, or has put something in front of itself. */
static bool advance_head(struct held *head)
{
    struct channel *channel = head->channel;
    struct lane *lane = &channel->lanes[head->from];
    struct held_list *queue = &lane->places[PLACE_QUEUE];
    if (!head->is_message) {
        struct frames frames = frames_in(&head->frames);
        struct frame frame;
        frames_next(&frames, &frame);
        if (!channel_method(channel, head->from, &frame))
            return TAILQ_FIRST(queue) != head || lane_has(lane, PLACE_WOKEN);
        held_free(head);
        return true;
    }
    if (head->from == CLIENT && channel->transaction.state == TX_EMULATED) {
        claim_withdraw(&head->message);
        held_move(head, PLACE_TRANSACTION);
        return true;
    }
    if (head->from == CLIENT && publishes_are_shut_out(channel)) {
        if (channel_may_wait(channel))
            return false;
        held_free(head);
        return true;
    }
    if (resolve(head))
        return true;
    if (may_be_passed(head)) {
        park(head);
        return true;
    }
    note_stuck(head);
    return false;
}

static void release_all_that_can_go(struct lane *lane, uint64_t now_ms)
{
    while (lane->fate.disposition != FORWARD) {
        struct held *held = TAILQ_FIRST(&lane->places[PLACE_WOKEN]);
        if (held != NULL) {
            held_move(held, PLACE_PARKED);
            resolve(held);
            continue;
        }
        held = TAILQ_FIRST(&lane->places[PLACE_QUEUE]);
        if (held == NULL || !advance_head(held))
            return;
        lane->yield_ms = 0;
        if (lane->claims_yielded) {
            lane->claims_yielded = false;
            lane->reclaimed_ms = now_ms;
            judge_queue_ahead(lane);
        }
    }
}

void waiting_release(struct channel *channel, enum side from)
{
    /* A held method can bring the lane back here, while it is still the head. */
    struct lane *lane = &channel->lanes[from];
    if (lane->releasing)
        return;
    lane->releasing = true;
    release_all_that_can_go(lane, channel->connection->engine->now_ms);
    lane->releasing = false;
}

void waiting_admit_message(struct channel *channel, enum side from, struct message *message,
                           struct frames frames, bool complete)
{
    struct lane *lane = &channel->lanes[from];
    bool is_behind_others = lane_has(lane, PLACE_QUEUE);
    enum verdict verdict = VERDICT_WAIT;
    if (from == CLIENT && message->received_key_count > 0)
        received_inspect(channel->connection, message);
    if (from == BROKER && message->row != NULL)
        channel->unacked.mapped = true;

    /* A return never waits: it must come before its ack. */
    if (message->envelope.method == AMQP_BASIC_RETURN_METHOD)
        verdict = returns_match(channel, message) ? VERDICT_PASS : VERDICT_DISCARD;
    else if (!is_behind_others && (from == BROKER || !publishes_are_shut_out(channel)))
        verdict = judge(channel, from, message);
    if (verdict != VERDICT_WAIT) {
        lane_carry_out(channel, from, message, verdict, frames, complete);
        return;
    }

    channel->connection->altered = true;
    struct held *held = held_new(channel, from, message, (struct text){frames.bytes, frames.size});
    if (!complete) {
        lane_set_fate(channel, from, (struct fate){.disposition = HOLD});
        lane->filling = held;
    }
    if (is_behind_others)
        waiting_judge_ahead(held);
    else
        waiting_release(channel, from);
}

void waiting_admit_method(struct channel *channel, enum side from, const struct frame *frame)
{
    amqp_method_number_t method = frame_method(frame);
    if (from == CLIENT && method == AMQP_CHANNEL_CLOSE_METHOD) {
        channel->give_up_ms = channel->connection->engine->now_ms + WAIT_LIMIT_MS;
        waiting_wake_all(channel, CLIENT);
    }
    /* Of the broker's methods, only those that end a consumer or void tags must follow deliveries.
     */
    bool keeps_its_turn = from == CLIENT || method == AMQP_BASIC_CANCEL_METHOD ||
                          method == AMQP_BASIC_CANCEL_OK_METHOD ||
                          method == AMQP_BASIC_RECOVER_OK_METHOD;
    if (!(keeps_its_turn && lane_has(&channel->lanes[from], PLACE_QUEUE)) &&
        channel_method(channel, from, frame))
        return;
    held_new(channel, from, NULL, frame_text(frame));
    waiting_release(channel, from);
}

void waiting_wake_all(struct channel *channel, enum side from)
{
    struct lane *lane = &channel->lanes[from];
    for (struct held *held; (held = TAILQ_FIRST(&lane->places[PLACE_PARKED])) != NULL;)
        held_wake(held);
    if (lane_has_waiting(lane))
        channel_ready(channel);
}

static void poll_busy(struct lane *lane)
{
    lane->poll_ms = 0;
    for (enum place place = PLACE_QUEUE; place <= PLACE_WOKEN; place++) {
        struct held *held;
        TAILQ_FOREACH (held, &lane->places[place], link) {
            if (held->is_message && held->message.remote_claim == REMOTE_BUSY)
                question_ask(held);
        }
    }
}

static void yield_claims(struct lane *lane)
{
    struct held *head = TAILQ_FIRST(&lane->places[PLACE_QUEUE]);
    lane->yield_ms = 0;
    if (head == NULL)
        return;
    lane->claims_yielded = true;
    for (struct held *held = head; (held = TAILQ_NEXT(held, link)) != NULL;) {
        if (held->is_message && held->message.claim != NULL)
            claim_withdraw(&held->message);
    }
}

void waiting_tick(struct channel *channel, enum side from)
{
    struct lane *lane = &channel->lanes[from];
    uint64_t now = channel->connection->engine->now_ms;
    if (lane->yield_ms != 0 && now >= lane->yield_ms)
        yield_claims(lane);
    if (lane->poll_ms != 0 && now >= lane->poll_ms)
        poll_busy(lane);
    waiting_wake_all(channel, from);
}

void waiting_discard(struct channel *channel, enum side from, enum place place)
{
    struct held_list *list = &channel->lanes[from].places[place];
    for (struct held *held; (held = TAILQ_FIRST(list)) != NULL;)
        held_free(held);
}
