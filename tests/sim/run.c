#include "tests/sim/run.h"

#include "tests/sim/broker.h"
#include "tests/sim/client.h"
#include "tests/sim/host.h"
#include "tests/sim/oracle.h"
#include "tests/sim/schedule.h"

enum {
    START_MS = 1000000,
    PAST_EVERY_WAIT_MS = 70000, /* a delivery waits for at most 60 s */
    MOST_WIND_DOWNS = 2 * MAX_DELIVERIES
};

static bool hashes_bodies(const struct world *world)
{
    const struct rule *rules = world->scenario.settings[0].rules;
    return rules[EVENTS_RULE].id.kind == ID_BODY || rules[DEFAULT_RULE].id.kind == ID_BODY;
}

static struct link *connect_client(struct world *world)
{
    struct random *random = &world->random;
    struct link *link = arena_take(sizeof *link);
    link->world = world;
    link->number = world->link_count;
    link->replica = &world->replicas[below(random, world->scenario.replicas)];
    link->user = strikes(world, MANY_ROUTES, 4);
    link->vhost = strikes(world, MANY_ROUTES, 4);
    link->plain = one_in(random, 10) && !hashes_bodies(world);
    for (enum side side = CLIENT; side < SIDES; side++)
        link->sockets[side].capacity =
            strikes(world, SMALL_SOCKETS, 2) ? 20 + below(random, 200) : FRAME_MAX;
    world->links[world->link_count++] = link;
    TRACE("client %u connects to replica %td as user %u, vhost %u%s", link->number,
          link->replica - world->replicas, link->user, link->vhost, link->plain ? ", plain" : "");
    host_accept(link);
    client_connect(link);
    return link;
}

/* Mostly a live one: those that end are replaced. */
static struct link *draw_link(struct world *world)
{
    struct link *live[MAX_LINKS];
    unsigned count = 0;
    unsigned clients = 0;
    for (unsigned i = 0; i < world->link_count; i++) {
        struct link *link = world->links[i];
        clients += link->client.state != CLOSED;
        if (link->connection || link->client.state != CLOSED || link->broker.state != CLOSED)
            live[count++] = link;
    }
    if (clients >= world->scenario.clients || world->link_count == MAX_LINKS)
        return count > 0 ? live[below(&world->random, count)] : world->links[0];
    struct link *link = connect_client(world);
    if (!one_in(&world->random, 6))
        schedule_settle(world);
    return link;
}

static void proxy_reads(struct link *link, enum side from)
{
    struct random *random = &link->world->random;
    host_attend(link);
    host_read(link, from, one_in(random, 4) ? 1 + below(random, 100) : SIZE_MAX);
    if (!one_in(random, 4))
        host_end_turn(link->replica);
}

static void peer_reads(struct link *link, bool (*read_frame)(struct link *link))
{
    struct random *random = &link->world->random;
    unsigned frames =
        one_in(random, 3) && !link->world->scenario.lockstep ? 1 + below(random, 4) : UINT32_MAX;
    while (frames-- > 0 && read_frame(link))
        continue;
}

static void shared_store_moves(struct replica *replica)
{
    struct random *random = &replica->world->random;
    if (!replica->shared)
        return;
    if (one_in(random, 3))
        model_shared_run_next(replica->shared);
    else
        while (host_take_shared_answer(replica) && !one_in(random, 3))
            continue;
    if (replica->shared->down && one_in(random, 8)) {
        TRACE("replica %td has the shared store back", replica - replica->world->replicas);
        replica->shared->down = false;
    }
}

static void time_passes(struct world *world)
{
    static const unsigned spans_ms[] = {300, 300, 3000, 6000, 6000, 25000};
    struct random *random = &world->random;
    if (!one_in(random, 6)) {
        schedule_stall(world, 1);
        return;
    }
    uint64_t duration_ms = 1 + below(random, spans_ms[below(random, COUNT(spans_ms))]);
    if (has(world, STALLS))
        schedule_stall(world, duration_ms);
    else
        schedule_idle(world, duration_ms);
}

static void store_forgets(struct replica *replica)
{
    struct world *world = replica->world;
    host_end_turn(replica);
    replica->forgot = now(world);
    if (one_in(&world->random, 2)) {
        TRACE("replica %td forgets its oldest records", replica - world->replicas);
        model_store_forget_oldest(&replica->store, 1 + below(&world->random, 8));
        return;
    }
    /* Whichever way the wall clock steps, the store only ever ages its records. */
    TRACE("replica %td has its clock stepped", replica - world->replicas);
    replica->clock_lead_ms += below(&world->random, 10000);
}

static void reload(struct world *world)
{
    world->policy_version ^= 1;
    world->reloaded = now(world);
    TRACE("policy %u takes over", world->policy_version);
    for (unsigned i = 0; i < world->scenario.replicas; i++)
        host_reload(&world->replicas[i]);
}

static void something_breaks(struct link *link)
{
    struct world *world = link->world;
    if (strikes(world, CLOSES, 8))
        client_close(link);
    if (strikes(world, CLIENT_DEATHS, 6))
        client_die(link);
    if (strikes(world, LINK_CUTS, 6) && link->sockets[BROKER].connected) {
        link->disturbed = true;
        broker_end(link, true);
    }
    if (strikes(world, RESTARTS, 10))
        host_restart(link->replica);
    if (strikes(world, SHUTDOWNS, 10))
        host_shut_down(link);
    if (strikes(world, FORGETTING, 4))
        store_forgets(link->replica);
    if (strikes(world, SHARED_OUTAGES, 5) && link->replica->shared)
        schedule_shared_outage(link->replica);
    if (strikes(world, RELOADS, 4))
        reload(world);
}

static void step(struct world *world)
{
    struct link *link = draw_link(world);
    unsigned draw = below(&world->random, 100);
    if (draw < 30)
        client_act(link);
    else if (draw < 42)
        proxy_reads(link, CLIENT);
    else if (draw < 54)
        proxy_reads(link, BROKER);
    else if (draw < 64)
        peer_reads(link, client_read);
    else if (draw < 75)
        peer_reads(link, broker_read);
    else if (draw < 86)
        broker_act(link);
    else if (draw < 93)
        shared_store_moves(link->replica);
    else if (draw < 96)
        time_passes(world);
    else if (draw < 98)
        something_breaks(link);
    else if (strikes(world, CONSUMERS, 2))
        broker_take_direct_publish(world);
    if (one_in(&world->random, world->scenario.settle_odds))
        schedule_settle(world);
}

/* One side stops reading while the other goes on: only backpressure keeps the heap bounded. */
static void flood(struct link *link)
{
    TRACE("connection %u is flooded", link->number);
    link->world->flooding = true;
    for (unsigned i = 0; i < 400; i++) {
        client_act(link);
        broker_act(link);
        while (host_read(link, CLIENT, SIZE_MAX) || host_read(link, BROKER, SIZE_MAX))
            host_end_turn(link->replica);
    }
}

static void wind_down(struct world *world)
{
    TRACE("the run winds down");
    for (unsigned i = 0; i < world->link_count; i++)
        broker_set_blocked(world->links[i], false);
    /* Each copy that waits may need its own timeout, and each ack may free another. */
    uint64_t last_order = UINT64_MAX;
    for (unsigned round = 0; world->order != last_order; round++) {
        REQUIRE(round < MOST_WIND_DOWNS, "the run never comes to rest");
        last_order = world->order;
        schedule_idle(world, PAST_EVERY_WAIT_MS);
        for (unsigned i = 0; i < world->link_count; i++)
            client_wind_down(world->links[i]);
    }
    oracle_at_rest(world);
    for (unsigned i = 0; i < world->link_count; i++)
        client_close(world->links[i]);
    schedule_idle(world, PAST_EVERY_WAIT_MS);
    oracle_all_closed(world);
}

void run_seed(uint64_t seed, struct ledger *ledger, uint64_t sightings[SIGHTINGS])
{
    arena_reset();
    struct world *world = arena_take(sizeof *world);
    world->splitter.state = seed;
    world->random.state = random_next(&world->splitter);
    world->ledger = ledger;
    world->sightings = sightings;
    world->now_ms = world->shared_server.now_ms = START_MS;
    scenario_draw(&world->scenario, ledger != NULL, &world->random);
    for (unsigned i = 0; i < world->scenario.replicas; i++) {
        world->replicas[i].world = world;
        host_start(&world->replicas[i]);
    }

    for (unsigned i = 0; i < world->scenario.steps; i++)
        step(world);
    if (has(world, FLOOD))
        flood(draw_link(world));
    wind_down(world);

    for (unsigned i = 0; i < world->scenario.replicas; i++)
        host_stop(&world->replicas[i]);
    oracle_all_stopped(world);
}
