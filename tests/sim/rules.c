#include "tests/sim/rules.h"

const struct rule *rule_of(const struct world *world, unsigned version,
                           const struct message *message)
{
    bool events = message->content.exchange == EVENTS_EXCHANGE;
    return &world->scenario.settings[version].rules[events ? EVENTS_RULE : DEFAULT_RULE];
}

bool in_force_since(const struct world *world, unsigned version, struct moment since)
{
    return version == world->policy_version || world->reloaded.order > since.order;
}

/* Zero for none. */
static uint64_t id_of(enum id_kind source, const struct content *content)
{
    if (source == ID_BODY)
        return 1 +
               (content->body_size ? 2 * (uint64_t)content->body_size + content->body_pattern : 0);
    uint8_t id = source == ID_MESSAGE_ID       ? content->message_id
                 : source == ID_CORRELATION_ID ? content->correlation_id
                                               : content->headers.id;
    return id == EMPTY_ID ? 0 : id;
}

bool same_id(enum id_kind source, const struct message *a, const struct message *b)
{
    uint64_t id = id_of(source, &a->content);
    return id != 0 && id == id_of(source, &b->content);
}

bool same_headers(const struct message *a, const struct message *b)
{
    return memcmp(&a->content.headers, &b->content.headers, sizeof(struct headers)) == 0;
}

static bool same_route(const struct content *a, const struct content *b)
{
    return a->queue == b->queue && a->headers.cc == b->headers.cc &&
           a->headers.bcc == b->headers.bcc;
}

bool same_key(const struct rule *rule, const struct message *a, const struct message *b)
{
    unsigned scope = rule->scope;
    bool by_headers = a->content.exchange == HEADERS_EXCHANGE && (scope & SCOPE_ROUTING_KEY);
    return same_id(rule->id.kind, a, b) &&
           (!(scope & SCOPE_USER) || a->channel->link->user == b->channel->link->user) &&
           (!(scope & SCOPE_VHOST) || a->vhost == b->vhost) &&
           (!(scope & SCOPE_EXCHANGE) || a->content.exchange == b->content.exchange) &&
           (!(scope & SCOPE_ROUTING_KEY) || same_route(&a->content, &b->content)) &&
           (!((scope & SCOPE_HEADERS) || by_headers) || same_headers(a, b));
}

bool may_be_copies(const struct world *world, const struct message *a, const struct message *b)
{
    return same_key(rule_of(world, 0, a), a, b) || same_key(rule_of(world, 1, a), a, b);
}

bool may_share_a_return(const struct message *a, const struct message *b)
{
    const struct world *world = a->channel->link->world;
    enum id_kind source = rule_of(world, 0, a)->id.kind;
    return happened(world->reloaded) ||
           (a->content.exchange == b->content.exchange && a->content.queue == b->content.queue &&
            (source == ID_BODY || same_id(source, a, b)));
}

uint64_t shortest_window_ms(const struct world *world, const struct message *message)
{
    uint64_t first = rule_of(world, 0, message)->window_ms;
    uint64_t second = rule_of(world, 1, message)->window_ms;
    if (message->content.headers.ttl)
        return SHORTEST_WINDOW_MS;
    return first < second ? first : second;
}

uint64_t longest_window_ms(const struct world *world, const struct message *message)
{
    uint64_t first = rule_of(world, 0, message)->window_ms;
    uint64_t second = rule_of(world, 1, message)->window_ms;
    return first > second ? first : second;
}

uint64_t window_slack_ms(const struct world *world)
{
    return has(world, SHARED) ? 2 * SHARED_TIMEOUT_MS : 0;
}

/* The delivery reached the application through the message's replica, before the message began. */
static bool came_first(const struct delivery *delivery, const struct message *message)
{
    const struct link *link = delivery->channel->link;
    const struct world *world = link->world;
    const struct rule *rule = rule_of(world, 0, message);
    if (!before(delivery->seen, message->begun) ||
        link->replica != message->channel->link->replica || link->vhost != message->vhost ||
        !same_id(rule->id.kind, delivery->message, message))
        return false;
    /* While a rule is off, or drops republishes, nothing need be marked for it. */
    for (unsigned version = 0; version < VERSIONS; version++) {
        rule = rule_of(world, version, message);
        if (in_force_since(world, version, delivery->sent) &&
            (rule->mode == MODE_OFF || rule->drop_republishes))
            return false;
    }
    return true;
}

bool surely_held(const struct delivery *delivery, const struct message *message)
{
    const struct channel *channel = delivery->channel;
    return came_first(delivery, message) && channel->link == message->channel->link &&
           !delivery->no_ack && before(message->written, delivery->released) &&
           !channel->broker.failed && !channel->client.told_to_close;
}

/* The mark lasts a window from the delivery, or ends with the record of a publish coming back. */
static uint64_t mark_ends_ms(const struct delivery *delivery, const struct message *message)
{
    const struct world *world = delivery->channel->link->world;
    uint64_t ends_ms = delivery->sent.ms + shortest_window_ms(world, message);
    for (unsigned i = 0; i < world->message_count; i++) {
        const struct message *other = world->messages[i];
        if (other->fate != ACCEPTED || !before(other->decided, delivery->seen) ||
            !same_id(rule_of(world, 0, other)->id.kind, other, delivery->message))
            continue;
        uint64_t earliest_ms = other->decided.ms + shortest_window_ms(world, other);
        uint64_t latest_ms =
            other->confirm_fed.ms + longest_window_ms(world, other) + window_slack_ms(world);
        if (happened(other->confirm_fed) && latest_ms > delivery->sent.ms && earliest_ms < ends_ms)
            ends_ms = earliest_ms;
    }
    return ends_ms;
}

bool surely_received(const struct delivery *delivery, const struct message *message,
                     uint64_t until_ms)
{
    if (surely_held(delivery, message))
        return true;
    const struct replica *replica = delivery->channel->link->replica;
    return came_first(delivery, message) && !happened(replica->forgot) &&
           until_ms < mark_ends_ms(delivery, message);
}

bool is_filtered(const struct world *world, enum queue queue)
{
    return has(world, FILTERED_QUEUES) && (queue == WORK_QUEUE || queue == OTHER_WORK_QUEUE);
}

bool is_left_open(const struct message *message)
{
    const struct transaction *transaction = message->transaction;
    if (!message->channel || !message->channel->link->connection)
        return false;
    if (!happened(message->fed))
        return message->channel->link->client.asked_to_close;
    return transaction && !transaction->rolled_back && !happened(transaction->commit_answered) &&
           message->channel->client.state != CLOSED;
}
