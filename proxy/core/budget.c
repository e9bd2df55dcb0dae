#include "proxy/core/state.h"

#include <inttypes.h>

/* Enough to keep a pipeline full. What is beyond it can wait in the socket. */
#define MAX_WAITING ((size_t)2 * 1024 * 1024)
/* An entry with its claim or hold, and its share of the tables that index them. */
#define ENTRY_COST 256
#define MIN_READ_SIZE ((size_t)16 * 1024)
/* A tiny message takes some ten times its size once it is held. */
#define READS_PER_ROOM 16

/* What only the peers' next steps can free. */
static size_t firm_bytes(const struct connection *connection)
{
    const struct budget *budget = &connection->budget;
    return budget->pinned + budget->entries * ENTRY_COST + connection->inputs[CLIENT].stash.size;
}

static size_t own_bytes(const struct connection *connection)
{
    size_t bytes = firm_bytes(connection) + connection->inputs[BROKER].stash.size +
                   connection->budget.parked_deliveries;
    for (enum side side = CLIENT; side < SIDES; side++)
        bytes += connection->budget.waiting[side] + connection->outboxes[side].backlog.size;
    return bytes;
}

static uint64_t overall_bytes(const struct connection *connection)
{
    return connection->engine->tally.held_bytes_now - connection->budget.reported +
           own_bytes(connection);
}

/* Whether either limit is used up beyond so many quarters. */
static bool beyond(const struct connection *connection, unsigned quarters)
{
    const struct limits *limits = &connection->engine->policy->limits;
    return own_bytes(connection) > limits->max_held_per_connection / 4 * quarters ||
           overall_bytes(connection) > limits->max_held / 4 * quarters;
}

/* Copies in a lane that is mid-message can't leave until more input has come. */
static bool some_can_leave(const struct connection *connection, enum side from)
{
    for (size_t i = 0; i < connection->channel_slots; i++) {
        const struct channel *channel = connection->channels[i];
        if (channel != NULL && lane_has_waiting(&channel->lanes[from]) &&
            channel->lanes[from].fate.disposition != FORWARD)
            return true;
    }
    return false;
}

bool budget_pauses(const struct connection *connection, enum side from)
{
    /* The sockets to a broker that reads nothing hold more publishes than can be tracked. */
    if (from == CLIENT && connection->blocked && connection->budget.tight &&
        !connection->outboxes[CLIENT].closed)
        return true;
    size_t waiting = connection->budget.waiting[from];
    if (waiting == 0 && (from == CLIENT || connection->budget.parked_deliveries == 0))
        return false;
    /* The message that is still streaming may be the very first copy that these wait for. */
    if (connection->streaming[from] > 0)
        return beyond(connection, 2) && some_can_leave(connection, from);
    return waiting > MAX_WAITING || beyond(connection, 2);
}

static uint64_t room_under(uint64_t limit, uint64_t used)
{
    return limit - min_u64(limit, used);
}

size_t budget_read_size(const struct connection *connection)
{
    const struct limits *limits = &connection->engine->policy->limits;
    uint64_t room = min_u64(room_under(limits->max_held_per_connection / 2, own_bytes(connection)),
                            room_under(limits->max_held / 2, overall_bytes(connection)));
    return max_u64(MIN_READ_SIZE, min_u64(room / READS_PER_ROOM, MAX_READ_SIZE));
}

void budget_report(struct connection *connection)
{
    connection->engine->tally.held_bytes_now = overall_bytes(connection);
    connection->budget.reported = own_bytes(connection);
    connection->budget.tight = beyond(connection, 3);
}

void budget_enforce(struct connection *connection)
{
    const struct limits *limits = &connection->engine->policy->limits;
    size_t firm = firm_bytes(connection);
    bool grew = firm > connection->budget.firm_reported && firm > SMALL_REMAINDER;
    connection->budget.firm_reported = firm;
    budget_report(connection);
    if (!grew || connection->inputs[CLIENT].ended)
        return;
    if (firm > limits->max_held_per_connection)
        connection_fail(connection, CLIENT, FAULT_HELD_LIMIT, AMQP_RESOURCE_ERROR,
                        "the connection needs more than --max-held-per-connection (%" PRIu64
                        " bytes)",
                        limits->max_held_per_connection);
    else if (connection->engine->tally.held_bytes_now > limits->max_held)
        connection_fail(connection, CLIENT, FAULT_HELD_LIMIT, AMQP_RESOURCE_ERROR,
                        "all connections together need more than --max-held (%" PRIu64 " bytes)",
                        limits->max_held);
}
