#include "tests/sim/schedule.h"

#include "tests/sim/broker.h"
#include "tests/sim/client.h"
#include "tests/sim/host.h"
#include "tests/sim/oracle.h"
#include "tests/sim/pipe.h"
#include "tests/sim/rules.h"

enum {
    MOST_ROUNDS = 100000,
    LINGERING_MS = 1000
};

static bool move_link(struct link *link)
{
    if (!link->connection && link->client.state == CLOSED && link->broker.state == CLOSED)
        return false;
    size_t taken = link->sockets[CLIENT].out.taken + link->sockets[BROKER].out.taken;
    bool moved = client_finish_writing(link);
    while (client_read(link) || broker_read(link))
        moved = true;
    moved |= taken != link->sockets[CLIENT].out.taken + link->sockets[BROKER].out.taken;
    moved |= broker_confirm_all(link);
    moved |= host_read(link, CLIENT, SIZE_MAX);
    moved |= host_read(link, BROKER, SIZE_MAX);
    moved |= host_attend(link);
    return moved;
}

static bool move_replica(struct replica *replica)
{
    bool answered = false;
    while (host_take_shared_answer(replica))
        answered = true;
    return host_end_turn(replica) || answered;
}

void schedule_settle(struct world *world)
{
    bool moved = true;
    for (unsigned round = 0; moved; round++) {
        REQUIRE(round < MOST_ROUNDS, "the proxy spins");
        moved = false;
        for (unsigned i = 0; i < world->link_count; i++)
            moved |= move_link(world->links[i]);
        for (unsigned i = 0; i < world->scenario.replicas; i++)
            moved |= move_replica(&world->replicas[i]);
    }
}

void schedule_shared_outage(struct replica *replica)
{
    TRACE("replica %td loses the shared store", replica - replica->world->replicas);
    model_shared_go_down(replica->shared);
}

/* The shared store answers within its timeout, if only to say that it is unavailable. */
static void answer_overdue(struct replica *replica, uint64_t until_ms)
{
    host_end_turn(replica);
    while (replica->shared && model_shared_deadline(replica->shared) < until_ms) {
        if (strikes(replica->world, SHARED_OUTAGES, 4))
            schedule_shared_outage(replica);
        move_replica(replica);
    }
}

static void note_lingering(struct world *world)
{
    for (unsigned i = 0; i < world->message_count && !world->first_lingered; i++)
        world->first_lingered = world->now_ms - world->messages[i]->begun.ms > LINGERING_MS &&
                                is_left_open(world->messages[i]);
}

void schedule_stall(struct world *world, uint64_t duration_ms)
{
    uint64_t until_ms = world->now_ms + duration_ms;
    for (unsigned i = 0; i < world->scenario.replicas; i++)
        answer_overdue(&world->replicas[i], until_ms);
    world->now_ms = world->shared_server.now_ms = until_ms;
    TRACE("--- %llu ms", (unsigned long long)until_ms);
    if (world->scenario.calm)
        note_lingering(world);
    /* Otherwise an overdue timeout would fire with whichever piece of input came next. */
    for (unsigned i = 0; i < world->link_count && world->scenario.lockstep; i++)
        if (world->links[i]->connection && world->links[i]->deadline <= world->now_ms)
            host_attend(world->links[i]);
}

static void send_heartbeats(struct link *link)
{
    if (link->client.state == OPEN || link->client.state == CLOSING)
        pipe_send_frame(link, CLIENT, AMQP_FRAME_HEARTBEAT, 0, amqp_empty_bytes);
    if (link->broker.state == OPEN || link->broker.state == CLOSING)
        pipe_send_frame(link, BROKER, AMQP_FRAME_HEARTBEAT, 0, amqp_empty_bytes);
}

/* The next time that a proxy or a peer acts by the clock. */
static uint64_t next_event_ms(const struct world *world, uint64_t until_ms)
{
    uint64_t next_ms = until_ms;
    if (has(world, HEARTBEATS) && world->heartbeats_due_ms < next_ms)
        next_ms = world->heartbeats_due_ms;
    for (unsigned i = 0; i < world->link_count; i++)
        if (world->links[i]->connection && world->links[i]->deadline < next_ms)
            next_ms = world->links[i]->deadline;
    return next_ms > world->now_ms ? next_ms : world->now_ms;
}

void schedule_idle(struct world *world, uint64_t duration_ms)
{
    uint64_t until_ms = world->now_ms + duration_ms;
    schedule_settle(world);
    oracle_prompt(world);
    while (world->now_ms < until_ms) {
        schedule_stall(world, next_event_ms(world, until_ms) - world->now_ms);
        if (has(world, HEARTBEATS) && world->heartbeats_due_ms <= world->now_ms) {
            world->heartbeats_due_ms = world->now_ms + HEARTBEAT_S * 1000;
            for (unsigned i = 0; i < world->link_count; i++)
                send_heartbeats(world->links[i]);
        }
        schedule_settle(world);
    }
    oracle_prompt(world);
}
