#include "proxy/core/state.h"

static uint64_t interval_ms(const struct connection *connection)
{
    return connection->phase == PHASE_OPEN ? connection->tuning.heartbeat_s * UINT64_C(1000) : 0;
}

/* As long as the other side would have waited: clients two intervals, RabbitMQ up to three. */
static uint64_t silence_ends_ms(const struct connection *connection, enum side side)
{
    return connection->pulses[side].heard_ms + interval_ms(connection) * (side == BROKER ? 2 : 3);
}

/* The proxy itself is why nothing comes from that side. */
static bool proxy_is_in_the_way(const struct connection *connection, enum side from)
{
    return connection->inputs[from].stalled || budget_pauses(connection, from) ||
           (from == CLIENT && connection->client_gone);
}

static void keep_up(struct connection *connection, enum side from)
{
    uint64_t now = connection->engine->now_ms;
    struct pulse *pulse = &connection->pulses[from];
    struct outbox *outbox = &connection->outboxes[other_side(from)];
    /* The peer's next heartbeat may come a whole interval after its last swallowed frame, and pika
     * bears only 5 s more than that. So each such frame is made up for within a quarter. */
    uint64_t patience = interval_ms(connection) / 4;
    bool in_the_way = patience > 0 && !outbox->closed && proxy_is_in_the_way(connection, from);

    if (pulse->heard && !pulse->unrelayed) {
        pulse->unrelayed = true;
        pulse->unrelayed_ms = now;
    }
    /* An unfinished frame is no reason to alter a stream, unless it trickles in. */
    uint64_t quiet_since = connection->altered ? pulse->written_ms : pulse->unrelayed_ms;
    bool is_owed = connection->altered && pulse->unrelayed;
    if (patience > 0 && (pulse->heard || in_the_way || is_owed) && outbox_is_empty(outbox) &&
        now >= (in_the_way ? pulse->written_ms : quiet_since) + patience) {
        struct frame_space space;
        outbox_copy(outbox, frame_encode_heartbeat(&space));
    }

    if (pulse->heard || in_the_way || pulse->unread)
        pulse->heard_ms = now;
    pulse->masked = !pulse->heard && (pulse->masked || outbox->written);
    if (outbox->written || !outbox_is_empty(outbox)) {
        pulse->written_ms = now;
        pulse->unrelayed = false;
    }
    pulse->heard = false;
    outbox->written = false;

    if (in_the_way || (is_owed && pulse->unrelayed && patience > 0 && !outbox->closed))
        connection_wake_at(connection, pulse->written_ms + patience);
    if (patience > 0 && pulse->masked && !connection->inputs[from].ended)
        connection_wake_at(connection, max_u64(silence_ends_ms(connection, from), now + 1));
}

void heartbeats_keep_up(struct connection *connection)
{
    keep_up(connection, CLIENT);
    keep_up(connection, BROKER);
}

void heartbeats_end_turn(struct connection *connection)
{
    for (enum side side = CLIENT; side < SIDES; side++)
        connection->pulses[side].unread =
            !connection_wants_input(connection, side) || (side == CLIENT && connection->blocked);
}

void heartbeats_check(struct connection *connection)
{
    for (enum side side = CLIENT; side < SIDES && interval_ms(connection) > 0; side++) {
        const struct pulse *pulse = &connection->pulses[side];
        if (pulse->masked && !pulse->heard && !pulse->unread && !connection->inputs[side].ended &&
            connection->engine->now_ms >= silence_ends_ms(connection, side))
            connection_fail(connection, side, FAULT_MISSED_HEARTBEATS, AMQP_CONNECTION_FORCED,
                            "the %s missed its heartbeats", side_name(side));
    }
}
