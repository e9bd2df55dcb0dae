#include "proxy/core/claims.h"
#include "proxy/core/received.h"
#include "proxy/core/state.h"

/* Turns a tag that the application made up into one that the broker refuses likewise. */
#define UNKNOWN_TAG (UINT64_C(1) << 62)

struct delivered {
    struct tagged tagged;
    uint64_t broker_tag;
    struct claim *claim;
    struct holds holds;
    bool late;
};

/* Under the broker's tag of the last publish before the ack. */
struct acked {
    struct tagged tagged;
    struct claim *claim;
    struct holds holds; /* kept, so that a republish after the ack is still noticed */
};

void unacked_init(struct unacked *unacked)
{
    *unacked = (struct unacked){.entries = tags_of_size(sizeof(struct delivered)),
                                .acked = tags_of_size(sizeof(struct acked))};
}

static void set_untracked_count(struct channel *channel, uint64_t count)
{
    channel->connection->untracked += count - channel->unacked.untracked.count;
    channel->unacked.untracked.count = count;
}

static uint64_t next_tag(const struct unacked *unacked, uint64_t broker_tag)
{
    if (!unacked->mapped)
        return broker_tag;
    return unacked->untracked.count > 0 ? broker_tag - unacked->untracked.offset
                                        : unacked->last_tag + 1;
}

static void add_untracked(struct channel *channel, uint64_t tag, uint64_t broker_tag)
{
    struct unacked *unacked = &channel->unacked;
    if (unacked->untracked.count == 0) {
        unacked->untracked.first = tag;
        unacked->untracked.offset = broker_tag - tag;
    }
    unacked->untracked.last = tag;
    set_untracked_count(channel, unacked->untracked.count + 1);
}

uint64_t unacked_add(struct channel *channel, const struct message *delivery, struct claim *claim)
{
    struct connection *connection = channel->connection;
    struct unacked *unacked = &channel->unacked;
    uint64_t broker_tag = delivery->envelope.delivery_tag;
    uint64_t tag = next_tag(unacked, broker_tag);
    bool late = broker_tag < unacked->highest_broker_tag;
    unacked->last_tag = tag;
    unacked->highest_broker_tag = max_u64(unacked->highest_broker_tag, broker_tag);

    if (delivery->delivery.no_ack) {
        if (claim != NULL)
            claim_accept(claim);
    } else if (connection->budget.tight && claim == NULL &&
               !lane_has_waiting(&channel->lanes[BROKER])) {
        add_untracked(channel, tag, broker_tag);
    } else {
        struct delivered *entry = tags_add(&unacked->entries, tag);
        entry->broker_tag = broker_tag;
        entry->claim = claim;
        entry->holds = received_hold(connection, delivery);
        entry->late = late;
        unacked->late_count += late;
        connection->budget.entries++;
    }
    return tag;
}

static void end_delivery(struct channel *channel, struct claim *claim, struct holds holds,
                         bool acked)
{
    bool republished = received_let_go(channel->connection->engine, holds);
    if (claim != NULL)
        (acked && !republished ? claim_accept : claim_release)(claim);
    channel->connection->budget.entries--;
}

static void end_acked(struct channel *channel, uint64_t through, bool counts)
{
    struct tags *all = &channel->unacked.acked;
    for (struct acked *acked; (acked = tags_first_through(all, through)) != NULL;) {
        end_delivery(channel, acked->claim, acked->holds, counts);
        tags_close(all, &acked->tagged);
    }
}

void unacked_publishes_settled(struct channel *channel)
{
    const struct sent *oldest = tags_first(&channel->confirms.sent);
    end_acked(channel, oldest == NULL ? UINT64_MAX : oldest->tagged.tag - 1, true);
}

/* Acks mostly come in order, and each leads to lookups that have long left the cache. */
static void prefetch_later_ack(const struct channel *channel)
{
    const struct delivered *later = tags_ahead(&channel->unacked.entries, PREFETCH_AHEAD);
    if (later == NULL || later->claim == NULL)
        return;
    store_prefetch(channel->connection->engine->store, later->claim->node.key);
    store_prefetch(channel->connection->engine->store, later->claim->received_key);
}

static void close_entry(struct channel *channel, struct delivered *entry, bool acked)
{
    if (entry->claim != NULL)
        prefetch_later_ack(channel);
    /* If the link died with an earlier publish on it, the broker would have missed this ack too,
     * and its redelivery is what makes the application publish again. So the id counts only
     * afterwards. */
    if (acked && entry->claim != NULL && channel->confirms.sent.open_count > 0) {
        struct acked *deferred = tags_add(&channel->unacked.acked, channel->confirms.last_sent);
        deferred->claim = entry->claim;
        deferred->holds = entry->holds;
    } else {
        end_delivery(channel, entry->claim, entry->holds, acked);
    }
    channel->unacked.late_count -= entry->late;
    tags_close(&channel->unacked.entries, &entry->tagged);
}

static void relay_as(struct channel *channel, struct settlement settlement, uint64_t broker_tag,
                     bool multiple)
{
    struct frame_space space;
    settlement.tag = broker_tag;
    settlement.multiple = multiple;
    channel_emit(channel, BROKER, encode_settlement(&space, channel->number, settlement));
}

static void settle_through(struct channel *channel, struct settlement settlement, uint64_t through,
                           bool relay)
{
    struct unacked *unacked = &channel->unacked;
    bool reaches_untracked = unacked->untracked.count > 0 && through >= unacked->untracked.first;
    /* Else a `multiple` would also reach copies that the application has not seen or not meant. */
    bool as_one = reaches_untracked || (unacked->late_count == 0 && !unacked->has_abandoned &&
                                        !lane_has_parked(&channel->lanes[BROKER]));
    uint64_t highest = 0;
    for (struct delivered *entry;
         (entry = tags_first_through(&unacked->entries, through)) != NULL;) {
        highest = entry->broker_tag;
        if (relay && !as_one)
            relay_as(channel, settlement, entry->broker_tag, false);
        close_entry(channel, entry, settlement.method == AMQP_BASIC_ACK_METHOD);
    }
    if (reaches_untracked) {
        highest =
            max_u64(highest, min_u64(through, unacked->untracked.last) + unacked->untracked.offset);
        if (through >= unacked->untracked.last)
            set_untracked_count(channel, 0);
    }
    if (relay && as_one && highest != 0)
        relay_as(channel, settlement, highest, true);
}

void unacked_settle(struct channel *channel, struct settlement settlement, uint64_t last_seen,
                    bool relay)
{
    struct unacked *unacked = &channel->unacked;
    uint64_t tag = settlement.tag;
    unacked->settled_ms = channel->connection->engine->now_ms;
    struct delivered *entry = tags_find(&unacked->entries, tag);
    bool is_untracked = entry == NULL && unacked->untracked.count > 0 &&
                        tag >= unacked->untracked.first && tag <= unacked->untracked.last;
    if (settlement.multiple && (tag == 0 || entry != NULL || is_untracked)) {
        settle_through(channel, settlement, tag == 0 ? last_seen : tag, relay);
        return;
    }

    uint64_t broker_tag = unacked->mapped ? tag | UNKNOWN_TAG : tag;
    if (entry != NULL) {
        broker_tag = entry->broker_tag;
        close_entry(channel, entry, settlement.method == AMQP_BASIC_ACK_METHOD);
    } else if (is_untracked) {
        broker_tag = tag + unacked->untracked.offset;
        set_untracked_count(channel, unacked->untracked.count - 1);
    }
    if (relay)
        relay_as(channel, settlement, broker_tag, false);
}

void unacked_give_up(struct channel *channel)
{
    for (struct delivered *entry; (entry = tags_first(&channel->unacked.entries)) != NULL;)
        close_entry(channel, entry, false);
    set_untracked_count(channel, 0);
}

void unacked_reset(struct channel *channel)
{
    unacked_give_up(channel);
    end_acked(channel, UINT64_MAX, false);
    tags_trim(&channel->unacked.entries);
    tags_trim(&channel->unacked.acked);
    unacked_init(&channel->unacked);
}
