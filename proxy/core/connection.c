#include "proxy/core/state.h"
#include "proxy/core/waiting.h"

#include <stdarg.h>
#include <stdio.h>

/* The proxy's own answers may pile up this high for a side that sends without reading. */
#define MAX_UNREAD_OUTPUT ((size_t)4 * 1024 * 1024)
/* How long a client has to read what is left for it. */
#define LAST_FLUSH_MS 60000
#define IDLE_TRIM_MS 1000

struct connection *connection_new(struct engine *engine, const char *client, void *owner)
{
    struct connection *connection = must_calloc(sizeof *connection);
    connection->engine = engine;
    connection->owner = owner;
    (void)snprintf(connection->client, sizeof connection->client, "%s", client);
    connection->handshake_ends_ms = engine->now_ms + engine->policy->limits.handshake_timeout_ms;
    connection->deadline_ms = connection->handshake_ends_ms;
    connection->give_up_ms = NO_DEADLINE;
    connection->flush_ends_ms = NO_DEADLINE;
    audit_reset(connection);
    connection_changed(connection);
    return connection;
}

void connection_free(struct connection *connection)
{
    struct engine *engine = connection->engine;
    connection_each_channel(connection, channel_free);
    free(connection->channels);
    audit_reset(connection);
    connection_set_blocked(connection, false);
    for (enum side side = CLIENT; side < SIDES; side++) {
        buffer_free(&connection->inputs[side].stash);
        outbox_discard(&connection->outboxes[side]);
    }
    engine->tally.held_bytes_now -= connection->budget.reported;
    if (connection->phase != PHASE_HEADER)
        engine->tally.connections_now--;
    if (connection->changed)
        TAILQ_REMOVE(&engine->changed, connection, changed_link);
    if (connection->unflushed)
        TAILQ_REMOVE(&engine->unflushed, connection, unflushed_link);
    if (engine->flushing == connection)
        engine->flushing = NULL;
    free(connection);
}

void connection_changed(struct connection *connection)
{
    if (connection->changed)
        return;
    connection->changed = true;
    TAILQ_INSERT_TAIL(&connection->engine->changed, connection, changed_link);
}

void connection_wake(struct connection *connection)
{
    connection_changed(connection);
}

void connection_each_channel(struct connection *connection, void (*visit)(struct channel *))
{
    for (size_t i = 0; i < connection->channel_slots; i++) {
        if (connection->channels[i] != NULL)
            visit(connection->channels[i]);
    }
}

void connection_upstream_ready(struct connection *connection, struct login_guard guard)
{
    connection->upstream_ready = true;
    connection->guard = guard;
    connection_changed(connection);
}

void connection_set_blocked(struct connection *connection, bool blocked)
{
    if (blocked == connection->blocked)
        return;
    connection->blocked = blocked;
    if (blocked) {
        connection->engine->tally.blocked_now++;
        return;
    }
    connection->engine->tally.blocked_now--;
    connection->unblocked_ms = connection->engine->now_ms;
}

void connection_forward(struct connection *connection, enum side from, struct text bytes)
{
    struct text input = connection->inputs[from].parsing;
    struct outbox *outbox = &connection->outboxes[other_side(from)];
    if ((uintptr_t)bytes.bytes - (uintptr_t)input.bytes < input.size)
        outbox_borrow(outbox, bytes);
    else
        outbox_copy(outbox, bytes);
}

bool connection_wants_input(const struct connection *connection, enum side from)
{
    const struct input *input = &connection->inputs[from];
    const struct outbox *onward = &connection->outboxes[other_side(from)];
    if (from == BROKER && connection->loses_deliveries &&
        !outbox_is_empty(&connection->outboxes[BROKER]))
        return false;
    return !input->ended && !input->stalled && (onward->closed || outbox_is_empty(onward)) &&
           (from == BROKER || connection->outboxes[from].backlog.size < MAX_UNREAD_OUTPUT) &&
           !budget_pauses(connection, from);
}

size_t connection_output(const struct connection *connection, enum side to, struct iovec *spans,
                         size_t room)
{
    return outbox_list(&connection->outboxes[to], spans, room);
}

void connection_sent(struct connection *connection, enum side to, size_t size)
{
    outbox_sent(&connection->outboxes[to], size);
}

bool connection_finished(const struct connection *connection, enum side side)
{
    bool input_over =
        connection->inputs[side].ended || (side == BROKER && connection->done_with_broker);
    return input_over && connection->outboxes[side].closed &&
           outbox_is_empty(&connection->outboxes[side]);
}

bool connection_consumes_without_acks(const struct connection *connection)
{
    return connection->consumes_without_acks;
}

uint64_t connection_deadline(const struct connection *connection)
{
    return connection->deadline_ms;
}

void connection_output_failed(struct connection *connection, enum side to)
{
    outbox_discard(&connection->outboxes[to]);
    connection_changed(connection);
}

static void close_client_output(struct connection *connection)
{
    connection->outboxes[CLIENT].closed = true;
    connection->flush_ends_ms =
        min_u64(connection->flush_ends_ms, connection->engine->now_ms + LAST_FLUSH_MS);
    connection_wake_at(connection, connection->flush_ends_ms);
}

static void stop_input(struct connection *connection, enum side from)
{
    struct input *input = &connection->inputs[from];
    input->ended = true;
    input->refused = true;
    input->stalled = false;
    input->crowded = false;
    connection_changed(connection);
}

static void broker_gone(struct connection *connection)
{
    outbox_discard(&connection->outboxes[BROKER]);
    connection_each_channel(connection, channel_broker_closes);
    connection_set_blocked(connection, false);
    stop_input(connection, BROKER);
    stop_input(connection, CLIENT);
}

void connection_input_ended(struct connection *connection, enum side from)
{
    if (connection->inputs[from].ended)
        return;
    connection->inputs[from].ended = true;
    connection_changed(connection);
    input_resume(connection, from);
    if (from == BROKER)
        broker_gone(connection);
}

static void tell_client(struct connection *connection, uint16_t code, const char *reply)
{
    struct frame_space space;
    if (connection->phase >= PHASE_LOGIN && connection->upstream_ready && !connection->closing)
        outbox_copy(&connection->outboxes[CLIENT], encode_close(&space, 0, code, reply, 0));
    close_client_output(connection);
}

void connection_fail(struct connection *connection, enum side culprit, enum fault fault,
                     uint16_t code, const char *format, ...)
{
    static const char prefix[] = "amqp-dedup: ";
    char reply[NAME_MAX_BYTES + 1];
    char *cause = stpcpy(reply, prefix);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof reply - strlen(prefix), format, arguments);
    va_end(arguments);

    struct engine *engine = connection->engine;
    engine->tally.faults[fault]++;
    if (engine->hooks.fault != NULL)
        engine->hooks.fault(engine->hooks.context, connection->client, fault, cause);
    tell_client(connection, culprit == CLIENT ? code : AMQP_INTERNAL_ERROR, reply);
    if (culprit == BROKER)
        broker_gone(connection);
    stop_input(connection, CLIENT);
}

static void tick_channel(struct channel *channel)
{
    waiting_tick(channel, CLIENT);
    waiting_tick(channel, BROKER);
    confirms_flush(channel);
}

void connection_shut_down(struct connection *connection)
{
    struct engine *engine = connection->engine;
    connection->give_up_ms = engine->now_ms;
    connection_each_channel(connection, tick_channel);
    engine_run_ready_channels(engine);
    tell_client(connection, AMQP_CONNECTION_FORCED, "CONNECTION_FORCED - amqp-dedup is stopping");
    stop_input(connection, CLIENT);
}

bool connection_may_close(struct connection *connection)
{
    uint64_t now = connection->engine->now_ms;
    if (connection->give_up_ms == NO_DEADLINE)
        connection->give_up_ms = now + WAIT_LIMIT_MS;
    bool may_wait = now < connection->give_up_ms;
    if (may_wait)
        connection_wake_at(connection, connection->give_up_ms);
    for (size_t i = 0; i < connection->channel_slots; i++) {
        const struct channel *channel = connection->channels[i];
        if (channel != NULL && (channel->ready || (may_wait && channel_is_busy(channel))))
            return false;
    }
    return true;
}

static void trim_channel(struct channel *channel)
{
    confirms_trim(&channel->confirms);
    tags_trim(&channel->unacked.entries);
    tags_trim(&channel->unacked.acked);
}

/* Buffers grow with a burst, and an idle connection should not keep them. */
static void trim_if_idle(struct connection *connection)
{
    if (!connection->trim_due)
        return;
    if (connection->engine->now_ms < connection->active_ms + IDLE_TRIM_MS) {
        connection_wake_at(connection, connection->active_ms + IDLE_TRIM_MS);
        return;
    }
    connection->trim_due = false;
    connection_each_channel(connection, trim_channel);
    for (enum side side = CLIENT; side < SIDES; side++) {
        outbox_trim(&connection->outboxes[side]);
        if (!connection->inputs[side].stash_lent)
            buffer_shrink(&connection->inputs[side].stash);
    }
}

static void check_handshake_time(struct connection *connection)
{
    const struct input *client = &connection->inputs[CLIENT];
    if (connection->phase == PHASE_OPEN || connection->phase == PHASE_PASS_THROUGH ||
        (client->ended && !client->stalled))
        return;
    if (connection->engine->now_ms < connection->handshake_ends_ms)
        connection_wake_at(connection, connection->handshake_ends_ms);
    else
        connection_fail(connection, CLIENT, FAULT_HANDSHAKE_TIMEOUT, AMQP_CONNECTION_FORCED,
                        "the handshake took longer than --handshake-timeout");
}

/* Each of these sets its own next deadline, if it has one. */
static void tick(struct connection *connection)
{
    connection->deadline_ms = NO_DEADLINE;
    check_handshake_time(connection);
    heartbeats_check(connection);
    trim_if_idle(connection);
    connection_each_channel(connection, tick_channel);
    for (enum side side = CLIENT; side < SIDES; side++) {
        if (connection->inputs[side].crowded)
            input_resume(connection, side);
    }
    if (connection->engine->now_ms >= connection->flush_ends_ms)
        outbox_discard(&connection->outboxes[CLIENT]);
    else
        connection_wake_at(connection, connection->flush_ends_ms);
}

void connection_advance(struct connection *connection)
{
    struct engine *engine = connection->engine;
    struct input *client = &connection->inputs[CLIENT];
    if (engine->now_ms >= connection->deadline_ms)
        tick(connection);
    if (client->stalled)
        input_resume(connection, CLIENT);
    if (connection->active_ms == engine->now_ms) {
        connection->trim_due = true;
        connection_wake_at(connection, engine->now_ms + IDLE_TRIM_MS);
    }
    if (!client->ended || client->stalled)
        return;

    if (!connection->client_gone) {
        connection->client_gone = true;
        close_client_output(connection);
        connection_each_channel(connection, channel_client_gone);
    }
    if (!connection->done_with_broker && connection_may_close(connection)) {
        connection->done_with_broker = true;
        connection->outboxes[BROKER].closed = true;
    }
}

void connection_end_turn(struct connection *connection)
{
    outbox_end_turn(&connection->outboxes[CLIENT]);
    outbox_end_turn(&connection->outboxes[BROKER]);
    input_end_turn(connection, CLIENT);
    input_end_turn(connection, BROKER);
    budget_report(connection);
    heartbeats_end_turn(connection);
}
