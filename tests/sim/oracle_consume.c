/* The proxy settles a delivery only as the application wished, or as a proven repeat. */
#include "tests/sim/oracle.h"

#include "tests/sim/rules.h"

static const struct world *world_of(const struct delivery *delivery)
{
    return delivery->channel->link->world;
}

static bool same_queue_and_id(const struct delivery *a, const struct delivery *b)
{
    const struct message *message = a->message;
    return a != b && message->vhost == b->message->vhost &&
           message->content.queue == b->message->content.queue &&
           same_id(rule_of(world_of(a), 0, message)->id.kind, message, b->message);
}

/* An ack in a transaction counts once the work that it was committed with is safe. */
static bool transaction_stands(const struct delivery *delivery)
{
    const struct world *world = world_of(delivery);
    const struct transaction *transaction = delivery->transaction;
    if (!transaction || happened(transaction->commit_answered))
        return true;
    for (unsigned i = 0; i < world->message_count; i++) {
        const struct message *message = world->messages[i];
        if (message->transaction == transaction && message->fate == UNDECIDED &&
            !oracle_is_safe(message))
            return false;
    }
    return happened(transaction->commit_fed);
}

static bool counts_as_acked(const struct delivery *delivery)
{
    if (!delivery->no_ack)
        return delivery->wish == ACKED && happened(delivery->wish_fed) &&
               transaction_stands(delivery);
    return happened(delivery->fed);
}

/* The latest that the proxy can have recorded the ack: it waits for the publishes before it. */
static uint64_t recorded_by_ms(const struct delivery *delivery)
{
    const struct world *world = world_of(delivery);
    struct moment moment = delivery->no_ack        ? delivery->seen
                           : delivery->transaction ? delivery->transaction->commit_answered
                                                   : delivery->settled;
    uint64_t latest_ms = happened(moment) ? moment.ms : world->now_ms;
    for (unsigned i = 0; i < world->message_count; i++) {
        const struct message *message = world->messages[i];
        if (message->channel == delivery->channel && before(message->arrived, delivery->settled) &&
            message->confirm_fed.ms > latest_ms)
            latest_ms = message->confirm_fed.ms;
    }
    return latest_ms;
}

/* Such a publish is dropped outright when the producer's first copy was confirmed. */
static bool looks_like_producers_repeat(const struct message *retry)
{
    const struct world *world = retry->channel->link->world;
    for (unsigned i = 0; i < world->delivery_count; i++)
        if (surely_held(world->deliveries[i], retry))
            return false;
    for (unsigned i = 0; i < world->message_count; i++) {
        const struct message *first = world->messages[i];
        if (first != retry && first->channel && !first->retry_of &&
            before(first->header_fed, retry->fed) &&
            first->channel->link->replica == retry->channel->link->replica &&
            may_be_copies(world, first, retry) && same_headers(first, retry))
            return true;
    }
    return false;
}

/* A retry must come back, whatever became of the copies that the application had before it. */
static bool is_retry_since(const struct delivery *delivery, const struct delivery *acked)
{
    const struct message *message = delivery->message;
    if (!message->retry_of || !before(acked->seen, message->begun) ||
        !surely_received(message->retry_of, message, message->arrived.ms) ||
        looks_like_producers_repeat(message))
        return false;
    /* While no queue is filtered, nothing is marked as a retry. */
    const struct world *world = world_of(delivery);
    if (world->scenario.settings[0].policy.consume_queue_count == 0 &&
        in_force_since(world, 0, message->retry_of->sent))
        return false;
    return !happened(message->channel->link->replica->forgot);
}

static bool may_be_skipped(const struct delivery *delivery)
{
    const struct world *world = world_of(delivery);
    const struct message *message = delivery->message;
    bool dropping = false;
    for (unsigned version = 0; version < VERSIONS; version++)
        dropping = dropping || (in_force_since(world, version, delivery->sent) &&
                                rule_of(world, version, message)->mode == MODE_DROP &&
                                world->scenario.settings[version].policy.consume_queue_count > 0);
    if (!dropping || !is_filtered(world, message->content.queue) || message->content.headers.bypass)
        return false;
    uint64_t window_ms = longest_window_ms(world, message) + window_slack_ms(world);
    for (unsigned i = 0; i < world->delivery_count; i++) {
        const struct delivery *acked = world->deliveries[i];
        if (same_queue_and_id(delivery, acked) && counts_as_acked(acked) &&
            delivery->fed.ms < recorded_by_ms(acked) + window_ms &&
            !is_retry_since(delivery, acked))
            return true;
    }
    return false;
}

/* An application that publishes its result and then acks its input relies on that order. */
static void check_ack_keeps_its_place(const struct delivery *delivery)
{
    const struct world *world = world_of(delivery);
    for (unsigned i = 0; i < world->message_count; i++) {
        const struct message *message = world->messages[i];
        if (message->channel == delivery->channel && before(message->written, delivery->released))
            REQUIRE(oracle_may_be_passed(message), "the ack of d%u passed m%u", delivery->serial,
                    message->serial);
    }
}

void oracle_settled(struct delivery *delivery, enum settlement outcome)
{
    if (happened(delivery->seen)) {
        const struct transaction *transaction = delivery->transaction;
        REQUIRE(outcome == delivery->wish, "d%u was not settled as the application wished",
                delivery->serial);
        REQUIRE(!transaction || happened(transaction->commit_fed),
                "d%u was settled without a commit", delivery->serial);
        check_ack_keeps_its_place(delivery);
        return;
    }
    delivery->settled_by_proxy = true;
    REQUIRE(outcome == REQUEUED || (outcome == ACKED && may_be_skipped(delivery)),
            "d%u was settled unseen, with no ack of its id to excuse that", delivery->serial);
}

static bool was_republished(const struct delivery *delivery, enum rule_index rule)
{
    const struct world *world = world_of(delivery);
    enum id_kind source = world->scenario.settings[0].rules[rule].id.kind;
    for (unsigned i = 0; i < world->message_count; i++) {
        const struct message *message = world->messages[i];
        if (!message->channel || !same_id(source, message, delivery->message))
            continue;
        /* Marked as a retry of an id from another source. */
        if (message->arrived_marked)
            return true;
        for (unsigned j = 0; j < world->delivery_count; j++)
            if (before(world->deliveries[j]->fed, message->arrived) &&
                same_id(source, message, world->deliveries[j]->message))
                return true;
    }
    return false;
}

/* Deliveries that wait for the shared store are handed over unjudged before a close or recover-ok.
 */
static bool may_be_ending(const struct channel *channel)
{
    const struct client_channel *client = &channel->client;
    return client->state != OPEN || channel->link->client.state != OPEN || client->misused ||
           client->awaited == AMQP_BASIC_RECOVER_OK_METHOD ||
           client->awaited == AMQP_TX_COMMIT_OK_METHOD;
}

void oracle_handed_over(const struct delivery *delivery)
{
    const struct world *world = world_of(delivery);
    const struct message *message = delivery->message;
    const struct rule *rule = rule_of(world, 0, message);
    if (!world->scenario.calm || may_be_ending(delivery->channel) ||
        !is_filtered(world, message->content.queue) || rule->mode != MODE_DROP ||
        rule->id.kind == ID_BODY || message->content.headers.bypass)
        return;
    /* A copy with a shorter window may have taken the place of the record. */
    for (unsigned i = 0; i < world->delivery_count; i++)
        if (world->deliveries[i]->message->content.headers.ttl &&
            same_queue_and_id(delivery, world->deliveries[i]))
            return;
    for (unsigned i = 0; i < world->delivery_count; i++) {
        const struct delivery *acked = world->deliveries[i];
        const struct message *first = acked->message;
        if (!same_queue_and_id(delivery, acked) || !happened(acked->seen))
            continue;
        /* Only the first ack is certain to start a window. */
        if (acked->wish != ACKED && !acked->no_ack)
            continue;
        bool known = before(acked->no_ack ? acked->seen : acked->settled, delivery->sent) &&
                     !acked->transaction && !acked->channel->broker.failed &&
                     rule_of(world, 0, first) == rule && !first->content.headers.bypass &&
                     acked->channel->link->replica == delivery->channel->link->replica;
        uint64_t age_ms = world->now_ms - acked->sent.ms;
        REQUIRE(!known || age_ms >= shortest_window_ms(world, first) ||
                    age_ms >= shortest_window_ms(world, message) ||
                    was_republished(acked, DEFAULT_RULE) || was_republished(acked, EVENTS_RULE),
                "d%u was handed over, although d%u was acked", delivery->serial, acked->serial);
        return;
    }
}

void oracle_deliveries_at_rest(const struct channel *channel)
{
    const struct world *world = channel->link->world;
    for (unsigned i = 0; i < world->delivery_count; i++) {
        const struct delivery *delivery = world->deliveries[i];
        if (delivery->channel != channel)
            continue;
        bool open = delivery->transaction && !happened(delivery->transaction->commit_written);
        REQUIRE(delivery->outcome != UNSETTLED || open, "d%u is stuck", delivery->serial);
        REQUIRE(!delivery->no_ack || happened(delivery->seen) || may_be_skipped(delivery),
                "d%u needs no ack, and was lost", delivery->serial);
    }
}
