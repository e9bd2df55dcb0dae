#include "proxy/amqp/properties.h"
#include "proxy/amqp/table.h"
#include "proxy/core/deliveries.h"
#include "proxy/core/publishes.h"
#include "proxy/core/state.h"
#include "proxy/core/waiting.h"

#define BATCH_SIZE KEY_BATCH_SIZE

void lane_init(struct lane *lane)
{
    for (enum place place = PLACE_QUEUE; place < PLACES; place++)
        TAILQ_INIT(&lane->places[place]);
}

static void pin(struct channel *channel, struct buffer *buffer, struct text bytes)
{
    buffer_append(buffer, bytes);
    channel->connection->budget.pinned += bytes.size;
}

/* The caller frees what it gets. */
static struct buffer unpin(struct channel *channel, struct buffer *buffer)
{
    struct buffer taken = *buffer;
    channel->connection->budget.pinned -= buffer->size;
    *buffer = (struct buffer){0};
    return taken;
}

void lane_free(struct channel *channel, enum side from)
{
    struct lane *lane = &channel->lanes[from];
    for (enum place place = PLACE_QUEUE; place < PLACES; place++)
        waiting_discard(channel, from, place);
    lane_set_fate(channel, from, (struct fate){.disposition = BETWEEN_MESSAGES});
    channel->connection->budget.pinned -= lane->assembly.size + lane->deferred.size;
    buffer_free(&lane->assembly);
    buffer_free(&lane->deferred);
}

void lane_set_fate(struct channel *channel, enum side from, struct fate fate)
{
    struct lane *lane = &channel->lanes[from];
    channel->connection->streaming[from] -= lane->fate.disposition == FORWARD;
    channel->connection->streaming[from] += fate.disposition == FORWARD;
    lane->fate = fate;
    lane->filling = NULL;
}

void channel_emit(struct channel *channel, enum side to, struct text frame)
{
    struct lane *lane = &channel->lanes[other_side(to)];
    channel->connection->altered = true;
    if (lane->fate.disposition == FORWARD)
        pin(channel, &lane->deferred, frame);
    else
        outbox_copy(&channel->connection->outboxes[to], frame);
}

static struct fate conclude(struct channel *channel, struct message *message, enum verdict verdict,
                            uint8_t *method_frame)
{
    switch (message->envelope.method) {
    case AMQP_BASIC_PUBLISH_METHOD:
        return publish_conclude(channel, message, verdict, method_frame);
    case AMQP_BASIC_RETURN_METHOD:
        return (struct fate){.disposition = verdict == VERDICT_PASS ? FORWARD : SKIP};
    default:
        return delivery_conclude(channel, message, verdict, method_frame);
    }
}

void lane_carry_out(struct channel *channel, enum side from, struct message *message,
                    enum verdict verdict, struct frames frames, bool complete)
{
    struct text bytes = {frames.bytes, frames.size};
    struct fate fate = conclude(channel, message, verdict, frames.bytes);
    if (fate.disposition == FORWARD)
        connection_forward(channel->connection, from, bytes);
    else
        channel->connection->altered = true;

    if (fate.disposition == AUDIT && complete)
        audit_send(channel->connection, frames);
    else if (fate.disposition == AUDIT)
        pin(channel, &channel->lanes[from].assembly, bytes);

    if (!complete)
        lane_set_fate(channel, from, fate);
    else if (fate.ack.n != 0)
        confirms_dropped(channel, fate.ack);
}

static bool opens_message(const struct frame *frame, enum side from)
{
    amqp_method_number_t method = frame_method(frame);
    return method_has_content(method) && (method == AMQP_BASIC_PUBLISH_METHOD) == (from == CLIENT);
}

struct whole_message {
    struct channel *channel;
    struct frames frames;
    struct message message;
};

/* Anything irregular is left to lane_take_frame, which knows what to say about it. */
static bool read_whole_message(struct connection *connection, enum side from, struct frames *input,
                               struct whole_message *whole)
{
    struct frames scan = *input;
    struct frame method;
    struct frame header;
    if (!frames_next(&scan, &method) || !opens_message(&method, from) ||
        !frames_next(&scan, &header) || header.type != AMQP_FRAME_HEADER ||
        header.channel != method.channel)
        return false;
    struct channel *channel = connection_channel(connection, method.channel);
    if (channel == NULL || channel->lanes[from].fate.disposition != BETWEEN_MESSAGES)
        return false;

    struct frames body = scan;
    for (uint64_t left = header_body_size(&header); left > 0;) {
        struct frame piece;
        if (!frames_next(&scan, &piece) || piece.type != AMQP_FRAME_BODY ||
            piece.channel != method.channel || frame_payload(&piece).size > left)
            return false;
        left -= frame_payload(&piece).size;
    }
    body.size -= scan.size;
    if (message_describe(channel, &method, &header, &body, &connection->engine->keys,
                         &whole->message) != DESCRIBED)
        return false;
    whole->channel = channel;
    whole->frames = (struct frames){input->bytes, input->size - scan.size, SIZE_MAX};
    *input = scan;
    return true;
}

bool lane_take_messages(struct connection *connection, enum side from, struct frames *input)
{
    struct whole_message batch[BATCH_SIZE];
    size_t count = 0;
    while (count < BATCH_SIZE && read_whole_message(connection, from, input, &batch[count]))
        count++;
    key_batch_finish(&connection->engine->keys);
    for (size_t i = 0; i < count; i++)
        waiting_admit_message(batch[i].channel, from, &batch[i].message, batch[i].frames, true);
    if (count > 0)
        connection->active_ms = connection->engine->now_ms;
    return count > 0;
}

static void refuse_order(struct channel *channel, enum side from, const char *what)
{
    connection_fail(channel->connection, from, FAULT_MALFORMED, AMQP_UNEXPECTED_FRAME,
                    "the %s sent %s on channel %u", side_name(from), what, channel->number);
}

/* Admits the message whose frames so far are `frames`. False if it needs its body first. */
static bool admit(struct channel *channel, enum side from, struct frames frames,
                  const struct frame *header, const struct frames *body)
{
    struct frames scan = frames;
    struct frame method;
    frames_next(&scan, &method);
    struct message message;
    struct key_batch *keys = &channel->connection->engine->keys;
    enum description description = message_describe(channel, &method, header, body, keys, &message);
    key_batch_finish(keys);
    if (description == DESCRIBED)
        waiting_admit_message(channel, from, &message, frames, body != NULL);
    else if (description == DESCRIPTION_TOO_DEEP)
        connection_fail(channel->connection, from, FAULT_TABLE_TOO_DEEP, AMQP_SYNTAX_ERROR,
                        "the %s sent headers nested deeper than the limit of %d tables",
                        side_name(from), TABLE_MAX_DEPTH);
    else if (description == DESCRIPTION_MALFORMED)
        connection_fail(channel->connection, from, FAULT_MALFORMED, AMQP_SYNTAX_ERROR,
                        "the %s sent a message with a malformed method, properties or headers",
                        side_name(from));
    return description != DESCRIPTION_NEEDS_BODY;
}

/* A method can't go before its header has been read. Frames of other channels between the two wait
 * with it if they can, since passing it would alter the stream. */
static enum intake begin_message(struct channel *channel, enum side from,
                                 const struct frame *method, struct frames rest)
{
    struct lane *lane = &channel->lanes[from];
    size_t behind = rest.size;
    struct frame next;
    enum frame_status status;
    while ((status = frame_parse(rest.bytes, rest.size, rest.max_payload, &next)) == FRAME_WHOLE &&
           next.channel != channel->number)
        frames_skip(&rest, next.size);
    if (status == FRAME_PARTIAL &&
        (rest.size == behind || input_can_wait_for_header(channel->connection, from, behind)))
        return INTAKE_NEEDS_MORE;

    lane->header_due = true;
    if (status == FRAME_WHOLE && next.type == AMQP_FRAME_HEADER &&
        admit(channel, from, (struct frames){method->bytes, method->size, SIZE_MAX}, &next, NULL))
        return INTAKE_TAKEN;
    lane_set_fate(channel, from, (struct fate){.disposition = ASSEMBLE});
    pin(channel, &lane->assembly, frame_text(method));
    return INTAKE_TAKEN;
}

static void admit_assembly(struct channel *channel, enum side from, bool complete)
{
    struct lane *lane = &channel->lanes[from];
    struct buffer assembly = unpin(channel, &lane->assembly);
    struct frames body = frames_in(&assembly);
    struct frame method;
    struct frame header;
    frames_next(&body, &method);
    frames_next(&body, &header);
    if (!admit(channel, from, frames_in(&assembly), &header, complete ? &body : NULL))
        pin(channel, &lane->assembly, buffer_text(&assembly));
    buffer_free(&assembly);
}

static void end_message(struct channel *channel, enum side from)
{
    struct lane *lane = &channel->lanes[from];
    struct fate fate = lane->fate;
    lane_set_fate(channel, from, (struct fate){.disposition = BETWEEN_MESSAGES});
    if (fate.disposition == ASSEMBLE) {
        admit_assembly(channel, from, true);
        return;
    }
    struct buffer kept =
        unpin(channel, fate.disposition == AUDIT ? &lane->assembly : &lane->deferred);
    if (fate.disposition == AUDIT)
        audit_send(channel->connection, frames_in(&kept));
    else
        outbox_copy(&channel->connection->outboxes[other_side(from)], buffer_text(&kept));
    buffer_free(&kept);
    if (fate.ack.n != 0)
        confirms_dropped(channel, fate.ack);
    waiting_release(channel, from);
    channel_ready(channel);
}

static void continue_message(struct channel *channel, enum side from, const struct frame *frame)
{
    struct lane *lane = &channel->lanes[from];
    bool is_header = lane->header_due;
    if (frame->type != (is_header ? AMQP_FRAME_HEADER : AMQP_FRAME_BODY)) {
        refuse_order(channel, from,
                     is_header ? "another frame where a content header was due"
                               : "another frame where a body frame was due");
        return;
    }
    if (!is_header && frame_payload(frame).size > lane->body_left) {
        refuse_order(channel, from, "more body than its header announced");
        return;
    }
    lane->header_due = false;
    lane->body_left =
        is_header ? header_body_size(frame) : lane->body_left - frame_payload(frame).size;

    enum disposition disposition = lane->fate.disposition;
    if (disposition == FORWARD)
        connection_forward(channel->connection, from, frame_text(frame));
    else if (disposition == HOLD)
        held_append(lane->filling, frame_text(frame));
    else if (disposition != SKIP)
        pin(channel, &lane->assembly, frame_text(frame));

    if (lane->body_left == 0)
        end_message(channel, from);
    else if (disposition == ASSEMBLE && is_header)
        admit_assembly(channel, from, false);
    else if (disposition == HOLD && is_header)
        held_wake(lane->filling);
}

enum intake lane_take_frame(struct channel *channel, enum side from, const struct frame *frame,
                            struct frames rest)
{
    if (channel->lanes[from].fate.disposition != BETWEEN_MESSAGES)
        continue_message(channel, from, frame);
    else if (opens_message(frame, from))
        return begin_message(channel, from, frame, rest);
    else if (frame->type != AMQP_FRAME_METHOD)
        refuse_order(channel, from, "a content frame outside a message");
    else if (method_has_content(frame_method(frame)))
        refuse_order(channel, from, "a method that only its peer may send");
    else
        waiting_admit_method(channel, from, frame);
    return INTAKE_TAKEN;
}
