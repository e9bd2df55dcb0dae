/* The proxy stays transparent and bounded, never hangs, and lets go of everything. */
#include "tests/sim/oracle.h"

#include "tests/sim/heap.h"
#include "tests/sim/rules.h"

enum {
    POLLING_MS = 2000, /* replicas learn of each other's claims only by asking again */
    HEAP_PER_REPLICA = 3 << 20,
    HEAP_PER_CONNECTION = 6 << 20, /* 2 MiB may wait on each side, in buffers that double */
    /* Each way, a connection may be past the limit by one read and one unfinished frame. */
    IN_TRANSIT = 2 * (FRAME_MAX / 2 + 20000),
    IN_TRANSIT_IN_FLOOD = 4 * FRAME_MAX
};

void oracle_written(const struct link *link, enum side to, size_t start)
{
    const struct store *store = &link->replica->store;
    REQUIRE(store->committed == store->count, "output left before the store was committed");
    /* While a frame trickles in or a side is paused, the proxy must send heartbeats for it. */
    bool held_up = has(link->world, HEARTBEATS) &&
                   (has(link->world, STALLS) || has(link->world, TIGHT_LIMITS));
    if (!link->plain || link->disturbed || link->abandoned || held_up)
        return;
    const struct bytes *out = &link->sockets[to].out.bytes;
    const struct bytes *in = &link->sockets[to == CLIENT ? BROKER : CLIENT].in.bytes;
    REQUIRE(out->size <= in->size &&
                (out->size == start ||
                 memcmp(out->data + start, in->data + start, out->size - start) == 0),
            "a connection without ids was changed on its way to the %s",
            to == CLIENT ? "client" : "broker");
}

void oracle_turn_ended(const struct replica *replica)
{
    struct world *world = replica->world;
    uint64_t held = engine_tally(replica->engine)->held_bytes_now;
    world->most_held = held > world->most_held ? held : world->most_held;
    uint64_t limit = world->scenario.settings[0].policy.limits.max_held;
    if (world->scenario.settings[1].policy.limits.max_held > limit)
        limit = world->scenario.settings[1].policy.limits.max_held;
    size_t connections = 0;
    for (unsigned i = 0; i < world->link_count; i++)
        connections += world->links[i]->connection != NULL;
    limit += connections * (has(world, FLOOD) ? IN_TRANSIT_IN_FLOOD : IN_TRANSIT);
    REQUIRE(held <= limit, "the proxy holds more than its limit");

    size_t allowed =
        world->scenario.replicas * (size_t)HEAP_PER_REPLICA + connections * HEAP_PER_CONNECTION;
    /* A transaction that the proxy emulates is held whole, up to the limit. */
    if (has(world, TRANSACTIONS))
        allowed += 2 * world->most_held * world->scenario.replicas;
    REQUIRE(heap_in_use() <= allowed, "the core has %zu bytes of heap", heap_in_use());
}

/* A copy that nobody wakes is let go by its timeout, and would pass every other check. */
void oracle_prompt(const struct world *world)
{
    if (!world->scenario.calm || world->first_lingered)
        return;
    for (unsigned i = 0; i < world->message_count; i++)
        if (is_left_open(world->messages[i]))
            return;
    for (unsigned i = 0; i < world->message_count; i++) {
        const struct message *message = world->messages[i];
        const struct channel *channel = message->channel;
        if (message->client_tag == 0 || happened(message->answered) ||
            channel->client.state != OPEN || channel->link->client.state != OPEN)
            continue;
        REQUIRE(has(world, SHARED) && world->now_ms - message->begun.ms < POLLING_MS,
                "m%u waits, with nothing to wait for", message->serial);
    }
}

static void check_channel_at_rest(const struct channel *channel)
{
    const struct world *world = channel->link->world;
    const struct client_channel *client = &channel->client;
    if (client->state == CLOSED)
        return;
    REQUIRE(client->state != CLOSING, "client %u/%u never got its close-ok", channel->link->number,
            channel->number);
    REQUIRE(!client->awaited, "client %u/%u never got %s", channel->link->number, channel->number,
            amqp_method_name(client->awaited));
    REQUIRE(channel->broker.state == OPEN, "client %u/%u was never told of its channel's end",
            channel->link->number, channel->number);
    for (unsigned i = 0; i < world->message_count; i++) {
        const struct message *message = world->messages[i];
        if (message->channel != channel)
            continue;
        REQUIRE(message->client_tag == 0 || happened(message->answered), "m%u was never confirmed",
                message->serial);
        REQUIRE(message->return_seen || !message->returned || !message->content.mandatory,
                "the return of m%u was swallowed", message->serial);
    }
    oracle_closed_cleanly(channel);
    oracle_deliveries_at_rest(channel);
}

void oracle_at_rest(const struct world *world)
{
    for (unsigned i = 0; i < world->link_count; i++) {
        const struct link *link = world->links[i];
        if (link->client.state == CLOSED)
            continue;
        REQUIRE(link->client.state == OPEN && link->broker.state == OPEN,
                "connection %u hangs, half open or half closed", link->number);
        for (unsigned number = 1; number <= MAX_CHANNEL; number++)
            if (link->client.channels[number])
                check_channel_at_rest(link->client.channels[number]);
    }
}

/* What a client wrote before it died would have reached a broker that keeps up. */
static void check_last_words(const struct link *link)
{
    if (!link->abandoned || link->disturbed || has(link->world, STALLS) ||
        has(link->world, BLOCKING))
        return;
    for (const struct channel *channel = link->newest_channel; channel; channel = channel->earlier)
        oracle_closed_cleanly(channel);
}

void oracle_all_closed(const struct world *world)
{
    for (unsigned i = 0; i < world->link_count; i++) {
        const struct link *link = world->links[i];
        REQUIRE(!link->connection && link->client.state == CLOSED, "connection %u never finished",
                link->number);
        check_last_words(link);
    }
    for (unsigned i = 0; i < world->scenario.replicas; i++) {
        const struct replica *replica = &world->replicas[i];
        const struct tally *tally = engine_tally(replica->engine);
        REQUIRE(tally->claims_now == 0, "a claim outlived its connection");
        REQUIRE(tally->held_bytes_now == 0, "held bytes outlived their connection");
        REQUIRE(tally->connections_now == 0 && tally->blocked_now == 0,
                "a closed connection is still counted");
        REQUIRE(!replica->shared || replica->shared->claims_held == 0,
                "a shared claim was never ended");
    }
}

void oracle_all_stopped(const struct world *world)
{
    REQUIRE(heap_in_use() == 0, "the core leaked %zu bytes", heap_in_use());
    uint64_t surely_dropped = 0;
    uint64_t perhaps_dropped = 0;
    for (unsigned i = 0; i < world->message_count; i++) {
        const struct message *message = world->messages[i];
        if (happened(message->arrived) || !happened(message->header_fed))
            continue;
        perhaps_dropped++;
        surely_dropped += happened(message->answered) ||
                          (message->transaction && happened(message->transaction->commit_answered));
    }
    REQUIRE(surely_dropped <= world->counted_drops && world->counted_drops <= perhaps_dropped,
            "the tally of drops is wrong");
}
