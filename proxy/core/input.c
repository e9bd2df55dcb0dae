#include "proxy/core/state.h"

/* Before the login, nothing needs more than a large token does. */
#define MAX_HANDSHAKE_PAYLOAD ((size_t)1024 * 1024)
#define STASH_READ_SIZE ((size_t)128 * 1024)
#define HEADER_PATIENCE_MS 500
#define HEADER_PATIENCE_BYTES ((size_t)1024 * 1024)

static size_t max_payload(const struct connection *connection, enum side from)
{
    uint64_t limit = connection->engine->policy->limits.max_frame;
    /* The broker sends headers of any size, and accepts a payload of the whole frame_max. */
    if (from == BROKER)
        return limit;
    if (connection->tuning.frame_max != 0)
        limit = min_u64(limit, connection->tuning.frame_max);
    return connection->phase >= PHASE_OPENING ? limit : min_u64(limit, MAX_HANDSHAKE_PAYLOAD);
}

static void refuse_frame(struct connection *connection, enum side from, enum frame_status status,
                         const struct frame *frame)
{
    const char *sender = side_name(from);
    if (status == FRAME_TOO_LARGE)
        connection_fail(connection, from, FAULT_FRAME_TOO_LARGE, AMQP_FRAME_ERROR,
                        "the %s sent a frame of %zu bytes, over the limit of %zu (frame_max or "
                        "--max-frame)",
                        sender, frame->size - FRAME_OVERHEAD, max_payload(connection, from));
    else if (status == FRAME_BAD_TYPE)
        connection_fail(connection, from, FAULT_MALFORMED, AMQP_FRAME_ERROR,
                        "the %s sent a frame of unknown type %u", sender, frame->type);
    else
        connection_fail(connection, from, FAULT_MALFORMED, AMQP_FRAME_ERROR,
                        "the %s sent a frame with a bad end marker", sender);
}

static enum intake take_frame(struct connection *connection, enum side from,
                              const struct frame *frame, struct frames rest)
{
    if (frame->type == AMQP_FRAME_METHOD && frame_method(frame) == 0) {
        connection_fail(connection, from, FAULT_MALFORMED, AMQP_FRAME_ERROR,
                        "the %s sent a method frame that names no method", side_name(from));
        return INTAKE_TAKEN;
    }
    if (frame->channel == 0 || connection->phase != PHASE_OPEN ||
        frame->type == AMQP_FRAME_HEARTBEAT)
        return handshake_take_frame(connection, from, frame);
    if (frame->channel == connection->audit.channel)
        return audit_take_frame(connection, from, frame);

    connection->active_ms = connection->engine->now_ms;
    struct channel *channel = connection_channel(connection, frame->channel);
    uint16_t channel_max = connection->tuning.channel_max;
    if (channel == NULL && from == CLIENT && !connection->closing &&
        (channel_max == 0 || frame->channel <= channel_max) &&
        frame_method(frame) == AMQP_CHANNEL_OPEN_METHOD)
        channel = channel_new(connection, frame->channel);
    if (channel != NULL)
        return lane_take_frame(channel, from, frame, rest);
    connection_forward(connection, from, frame_text(frame));
    return INTAKE_TAKEN;
}

static enum intake take_next(struct connection *connection, enum side from, struct frames *input)
{
    if (connection->phase < PHASE_LOGIN)
        return handshake_take_bytes(connection, from, input);
    input->max_payload = max_payload(connection, from);
    if (lane_take_messages(connection, from, input))
        return INTAKE_TAKEN;

    struct frame frame;
    enum frame_status status = frame_parse(input->bytes, input->size, input->max_payload, &frame);
    if (status == FRAME_PARTIAL)
        return INTAKE_NEEDS_MORE;
    if (status != FRAME_WHOLE) {
        refuse_frame(connection, from, status, &frame);
        return INTAKE_TAKEN;
    }
    struct frames rest = *input;
    frames_skip(&rest, frame.size);
    enum intake intake = take_frame(connection, from, &frame, rest);
    if (intake == INTAKE_TAKEN)
        *input = rest;
    return intake;
}

/* Returns the bytes that were not taken. */
static struct text parse(struct connection *connection, enum side from, uint8_t *bytes, size_t size)
{
    struct input *input = &connection->inputs[from];
    struct frames frames = {.bytes = bytes, .size = size};
    enum intake intake = INTAKE_TAKEN;
    input->parsing = (struct text){bytes, size};
    while (frames.size > 0 && !input->refused &&
           (intake = take_next(connection, from, &frames)) == INTAKE_TAKEN) {
        input->crowded = false;
        /* Left until the end of the read, verdicts would depend on where the reads are split. */
        if (connection->engine->waiters_can_move)
            engine_run_ready_channels(connection->engine);
    }
    input->parsing = (struct text){0};
    input->stalled = intake == INTAKE_STALLED;
    return (struct text){frames.bytes, input->refused ? 0 : frames.size};
}

void input_resume(struct connection *connection, enum side from)
{
    struct input *input = &connection->inputs[from];
    size_t size = input->stash.size;
    if (size == 0)
        return;
    size_t taken = size - parse(connection, from, buffer_bytes(&input->stash), size).size;
    buffer_consume(&input->stash, taken);
    input->stash_lent |= taken > 0;
}

bool input_can_wait_for_header(struct connection *connection, enum side from, size_t waiting)
{
    struct input *input = &connection->inputs[from];
    uint64_t now = connection->engine->now_ms;
    if (connection->altered || input->ended || waiting > HEADER_PATIENCE_BYTES)
        return false;
    if (!input->crowded)
        input->crowded_ms = now;
    input->crowded = true;
    if (now >= input->crowded_ms + HEADER_PATIENCE_MS)
        return false;
    connection_wake_at(connection, input->crowded_ms + HEADER_PATIENCE_MS);
    return true;
}

struct iovec connection_input_space(struct connection *connection, enum side from)
{
    struct engine *engine = connection->engine;
    struct input *input = &connection->inputs[from];
    struct buffer *stash = &input->stash;
    /* A second read in one turn may move bytes that the output still points at. */
    if (input->stash_lent)
        outbox_end_turn(&connection->outboxes[other_side(from)]);
    input->stash_lent = false;

    budget_report(connection);
    size_t size = budget_read_size(connection);
    input->reading_to_stash = stash->size > (input->trickling ? SMALL_REMAINDER : MAX_CARRIED) ||
                              engine_turn_is_full(engine);
    if (!input->reading_to_stash)
        return (struct iovec){engine->arena + engine->arena_used + stash->size, size};
    size = min_u64(size, STASH_READ_SIZE);
    return (struct iovec){buffer_reserve(stash, size), size};
}

static void parse_arena(struct connection *connection, enum side from, size_t size)
{
    struct engine *engine = connection->engine;
    struct buffer *stash = &connection->inputs[from].stash;
    uint8_t *bytes = engine->arena + engine->arena_used;
    size += stash->size;
    if (stash->size > 0)
        memcpy(bytes, buffer_bytes(stash), stash->size);
    buffer_consume(stash, stash->size);
    engine->arena_used += size;

    buffer_append(stash, parse(connection, from, bytes, size));
}

void connection_received(struct connection *connection, enum side from, size_t size)
{
    struct input *input = &connection->inputs[from];
    connection_changed(connection);
    if (size == 0 || input->ended)
        return;
    connection->pulses[from].heard = true;
    size_t offered = input->stash.size + size;
    if (input->reading_to_stash) {
        input->stash.size += size;
        input_resume(connection, from);
    } else {
        parse_arena(connection, from, size);
    }
    input->trickling = input->stash.size == offered;
    if (input->stash.capacity > 0)
        connection->active_ms = connection->engine->now_ms;
    engine_run_ready_channels(connection->engine);
    budget_enforce(connection);
}

void input_end_turn(struct connection *connection, enum side from)
{
    struct input *input = &connection->inputs[from];
    struct buffer *stash = &input->stash;
    input->stash_lent = false;
    if (input->refused)
        buffer_free(stash);
    bool keeps_its_room = input->trickling && stash->size > SMALL_REMAINDER;
    if (!keeps_its_room && stash->capacity > 2 * (stash->size + SMALL_REMAINDER))
        buffer_shrink(stash);
}
