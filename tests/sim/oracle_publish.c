/* No publish is lost, and no duplicate gets through without an excuse. */
#include "tests/sim/oracle.h"

#include "tests/sim/message.h"
#include "tests/sim/rules.h"

static const struct world *world_of(const struct message *message)
{
    return message->channel->link->world;
}

static bool same_replica(const struct message *a, const struct message *b)
{
    return a->channel->link->replica == b->channel->link->replica;
}

/* "Messages the application received": whether that section shields the copy from this first. */
static bool is_shielded(const struct message *copy, const struct message *first)
{
    const struct world *world = world_of(copy);
    bool identical = same_replica(copy, first) && same_headers(copy, first);
    for (unsigned i = 0; i < world->delivery_count; i++) {
        const struct delivery *delivery = world->deliveries[i];
        if (identical ? surely_held(delivery, copy)
                      : surely_received(delivery, copy, world->now_ms))
            return true;
    }
    return false;
}

static bool is_within_window(const struct rule *rule, const struct message *copy,
                             const struct message *first)
{
    const struct world *world = world_of(copy);
    uint64_t window_ms = longest_window_ms(world, first);
    if (first->content.headers.ttl)
        window_ms = SHORTEST_WINDOW_MS;
    if (rule->window_ms < window_ms)
        window_ms = rule->window_ms;
    return copy->header_fed.ms < first->confirm_fed.ms + window_ms + window_slack_ms(world);
}

static bool excuses_drop(const struct rule *rule, const struct message *copy,
                         const struct message *first)
{
    if (first == copy || !first->channel || !same_key(rule, copy, first) ||
        is_shielded(copy, first))
        return false;
    /* Copies in one transaction would be routed together, and so share one fate. */
    if (copy->transaction && first->transaction == copy->transaction && first->fate == UNROUTABLE &&
        first->serial < copy->serial)
        return true;
    return first->fate == ACCEPTED && happened(first->confirm_fed) &&
           is_within_window(rule, copy, first);
}

static bool may_be_dropped(const struct message *message)
{
    const struct world *world = world_of(message);
    for (unsigned version = 0; version < VERSIONS; version++) {
        const struct rule *rule = rule_of(world, version, message);
        if (!in_force_since(world, version, message->begun) || rule->mode != MODE_DROP ||
            message->content.headers.bypass)
            continue;
        for (unsigned i = 0; i < world->message_count; i++)
            if (excuses_drop(rule, message, world->messages[i]))
                return true;
    }
    return false;
}

bool oracle_is_safe(const struct message *message)
{
    if (!happened(message->arrived))
        return may_be_dropped(message);
    return message->confirmed && message->fate != REJECTED;
}

static void require_safe(const struct message *message, const char *promise)
{
    REQUIRE(happened(message->fed), "m%u was %s before its last frame", message->serial, promise);
    REQUIRE(oracle_is_safe(message), "m%u was %s, but %s", message->serial, promise,
            happened(message->arrived) ? "the broker has not taken it"
                                       : "was dropped with no accepted copy to excuse that");
    REQUIRE(message->return_seen || !message->returned || !message->content.mandatory,
            "m%u was %s without its return", message->serial, promise);
}

void oracle_confirmed(const struct message *message, bool acked)
{
    if (acked)
        require_safe(message, "acked");
    else
        REQUIRE(message->fate == REJECTED && message->confirmed,
                "m%u was nacked, but not by the broker", message->serial);
}

/* A return names no publish. In doubt, the client is shown it. */
static bool has_mandatory_twin(const struct message *message)
{
    const struct world *world = world_of(message);
    for (unsigned i = 0; i < world->message_count; i++) {
        const struct message *other = world->messages[i];
        if (other->channel == message->channel && other->content.mandatory &&
            before(message->begun, other->confirm_fed) && may_share_a_return(message, other))
            return true;
    }
    return false;
}

void oracle_returned(const struct message *message)
{
    REQUIRE(message->content.mandatory || has_mandatory_twin(message),
            "m%u was returned, but is not mandatory", message->serial);
    REQUIRE(message->returned && !message->return_seen && !happened(message->answered),
            "m%u was returned out of turn", message->serial);
}

void oracle_committed(const struct channel *channel, const struct transaction *transaction)
{
    struct world *world = channel->link->world;
    world->sightings[SAW_COMMIT]++;
    for (unsigned i = 0; i < world->message_count; i++)
        if (world->messages[i]->transaction == transaction)
            require_safe(world->messages[i], "committed");
}

void oracle_channel_closed(const struct channel *channel)
{
    const struct world *world = channel->link->world;
    if (channel->broker.failed || channel->client.misused || channel->link->disturbed)
        return;
    for (unsigned i = 0; i < world->message_count; i++) {
        const struct message *message = world->messages[i];
        if (message->channel == channel && message->transaction && message->fate == REJECTED)
            return;
    }
    fail("a channel was closed for no reason");
}

static bool has_first_on_channel(const struct message *message)
{
    const struct world *world = world_of(message);
    for (unsigned i = 0; i < message->serial; i++)
        if (world->messages[i]->channel == message->channel &&
            may_be_copies(world, message, world->messages[i]))
            return true;
    return false;
}

/* A copy that was passed can't follow a message that its client left unfinished. */
static bool is_stranded(const struct message *message)
{
    const struct world *world = world_of(message);
    for (unsigned i = message->serial + 1; i < world->message_count; i++)
        if (world->messages[i]->channel == message->channel && !happened(world->messages[i]->fed))
            return has_first_on_channel(message);
    return false;
}

void oracle_closed_cleanly(const struct channel *channel)
{
    const struct world *world = channel->link->world;
    if (channel->broker.failed || channel->client.told_to_close || channel->client.misused)
        return;
    for (unsigned i = 0; i < world->message_count; i++) {
        const struct message *message = world->messages[i];
        if (message->channel != channel || !happened(message->fed) || message->transaction ||
            happened(message->answered))
            continue;
        REQUIRE(happened(message->arrived) || may_be_dropped(message) || is_stranded(message),
                "m%u was lost when its channel closed", message->serial);
    }
}

bool oracle_may_be_passed(const struct message *message)
{
    return happened(message->arrived) || happened(message->answered) ||
           has_first_on_channel(message) || may_be_dropped(message) ||
           (message->transaction && message->transaction->rolled_back);
}

void oracle_arrived(const struct message *message)
{
    struct broker_channel *broker = &message->channel->broker;
    REQUIRE(!happened(message->arrived), "m%u reached the broker twice", message->serial);
    REQUIRE(!happened(message->answered), "m%u reached the broker after its ack", message->serial);
    REQUIRE(message->arrived_mandatory || !message->content.mandatory,
            "m%u lost its mandatory flag", message->serial);
    REQUIRE(message->arrived_mandatory == message->content.mandatory ||
                !content_is_returned_falsely(&message->content),
            "m%u became mandatory, although its return would be false", message->serial);
    if (message->serial >= broker->newest_serial) {
        broker->newest_serial = message->serial;
        return;
    }
    REQUIRE(has_first_on_channel(message), "m%u was passed by m%u", message->serial,
            broker->newest_serial);
    message->channel->link->world->sightings[SAW_TAKEOVER]++;
}

static bool is_deduplicated(const struct message *message)
{
    const struct world *world = world_of(message);
    const struct rule *rule = rule_of(world, 0, message);
    const struct content *content = &message->content;
    bool hashable = content->body_size > 0 &&
                    content->body_size <= world->scenario.settings[0].policy.limits.max_body;
    return rule->mode == MODE_DROP && !content->headers.bypass &&
           (rule->id.kind != ID_BODY || hashable);
}

/* Whether the id may have counted as received, in a way that lets the copy through. */
static bool may_be_republish(const struct message *copy, const struct message *first)
{
    const struct world *world = world_of(copy);
    const struct rule *rule = rule_of(world, 0, copy);
    for (unsigned i = 0; i < world->delivery_count && !rule->drop_republishes; i++) {
        const struct delivery *delivery = world->deliveries[i];
        if (!same_id(rule->id.kind, delivery->message, copy))
            continue;
        if (delivery->channel->link == copy->channel->link || !same_headers(copy, first) ||
            !same_replica(copy, first) || before(delivery->sent, first->decided))
            return true;
    }
    return false;
}

/* Such a delivery ends the waits of a client that is leaving. */
static bool had_no_ack_delivery(const struct link *link)
{
    for (unsigned i = 0; i < link->world->delivery_count; i++) {
        const struct delivery *delivery = link->world->deliveries[i];
        if (delivery->no_ack && delivery->channel->link == link)
            return true;
    }
    return false;
}

/* Whether the proxy had every chance to learn that the first was accepted. */
static bool should_be_known(const struct message *first, const struct message *copy)
{
    const struct world *world = world_of(copy);
    if (first->returned || happened(world->reloaded) || has(world, TIGHT_LIMITS))
        return false;
    /* One of two routes may lead nowhere, which a transaction shows only at its commit. */
    if (copy->transaction && copy->transaction == first->transaction &&
        copy->content.queue != first->content.queue)
        return false;
    if (before(first->answered, copy->begun) && same_replica(first, copy))
        return !happened(copy->channel->link->replica->forgot);
    const struct channel *channel = first->channel;
    bool failed = channel->broker.failed || channel->client.misused ||
                  (first->transaction && has(world, NACKS));
    return world->scenario.calm && !failed && !world->first_lingered &&
           !had_no_ack_delivery(channel->link) && !had_no_ack_delivery(copy->channel->link);
}

/* The newest accepted copy before this one. NULL if none, or if an older one blurs its window. */
static const struct message *sole_first(const struct message *copy)
{
    const struct world *world = world_of(copy);
    const struct rule *rule = rule_of(world, 0, copy);
    const struct message *first = NULL;
    unsigned count = 0;
    for (unsigned i = 0; i < world->message_count; i++) {
        const struct message *other = world->messages[i];
        if (other == copy || !other->channel || !may_be_copies(world, copy, other))
            continue;
        /* A copy with a shorter window takes the place of the shared record, whatever its fate. */
        if (other->content.headers.ttl && has(world, SHARED))
            return NULL;
        if (other->fate != ACCEPTED)
            continue;
        uint64_t ends_ms = other->confirm_fed.ms + 2 * longest_window_ms(world, other);
        if (happened(other->confirm_fed) && ends_ms + window_slack_ms(world) < world->now_ms)
            continue;
        count++;
        if (other->content.exchange == copy->content.exchange && same_key(rule, other, copy))
            first = other;
    }
    return count == 1 ? first : NULL;
}

static bool has_returned_twin(const struct message *first)
{
    const struct world *world = world_of(first);
    for (unsigned i = 0; i < world->message_count; i++) {
        const struct message *other = world->messages[i];
        if (other->channel == first->channel && other->returned &&
            before(first->begun, other->confirm_fed) && before(other->begun, first->confirm_fed) &&
            may_share_a_return(first, other))
            return true;
    }
    return false;
}

void oracle_routed(const struct message *message)
{
    const struct world *world = world_of(message);
    const struct transaction *transaction = message->transaction;
    REQUIRE(!transaction || happened(transaction->commit_fed), "m%u was routed without a commit",
            message->serial);

    const struct message *first = sole_first(message);
    if (!first || !is_deduplicated(message) || !is_deduplicated(first) ||
        !should_be_known(first, message) || may_be_republish(message, first) ||
        has_returned_twin(first))
        return;
    uint64_t age_ms = world->now_ms - first->decided.ms;
    REQUIRE(age_ms >= shortest_window_ms(world, first) ||
                age_ms >= shortest_window_ms(world, message),
            "m%u got through, although it duplicates m%u", message->serial, first->serial);
}
