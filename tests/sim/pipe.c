#include "tests/sim/pipe.h"

struct milestone {
    struct milestone *next;
    size_t offset;
    struct moment *moment;
};

static void trace_method(const struct link *link, enum side side, const char *verb,
                         uint16_t channel, amqp_method_number_t id, const void *fields)
{
    const char *name = amqp_method_name(id) + strlen("AMQP_");
    int length = (int)(strlen(name) - strlen("_METHOD"));
    const char *who = side == CLIENT ? "client" : "broker";
    if (id != AMQP_BASIC_ACK_METHOD && id != AMQP_BASIC_NACK_METHOD) {
        TRACE("%s %u/%u %s %.*s", who, link->number, channel, verb, length, name);
        return;
    }
    const amqp_basic_ack_t *ack = fields; /* a nack starts the same way */
    TRACE("%s %u/%u %s %.*s %llu%s", who, link->number, channel, verb, length, name,
          (unsigned long long)ack->delivery_tag, ack->multiple ? " multiple" : "");
}

void pipe_send_method(struct link *link, enum side from, uint16_t channel, amqp_method_number_t id,
                      void *fields)
{
    if (tracing)
        trace_method(link, from, "sends", channel, id, fields);
    wire_put_method(&link->sockets[from].in.bytes, channel, id, fields);
}

void pipe_send_frame(struct link *link, enum side from, uint8_t type, uint16_t channel,
                     amqp_bytes_t payload)
{
    wire_put_frame(&link->sockets[from].in.bytes, type, channel, payload);
}

void pipe_note_when_fed(struct link *link, enum side from, struct moment *moment)
{
    struct pipe *pipe = &link->sockets[from].in;
    struct milestone *milestone = arena_take(sizeof *milestone);
    *milestone = (struct milestone){.offset = pipe->bytes.size, .moment = moment};
    *(pipe->first_milestone ? &pipe->last_milestone->next : &pipe->first_milestone) = milestone;
    pipe->last_milestone = milestone;
}

void pipe_pass_milestones(struct world *world, struct pipe *pipe)
{
    while (pipe->first_milestone && pipe->first_milestone->offset <= pipe->taken) {
        *pipe->first_milestone->moment = now(world);
        pipe->first_milestone = pipe->first_milestone->next;
    }
}

bool pipe_receive(struct link *link, enum side to, struct wire_frame *frame)
{
    struct pipe *pipe = &link->sockets[to].out;
    if (pipe->parsed == pipe->bytes.size)
        return false;
    const uint8_t *next = pipe->bytes.data + pipe->parsed;
    size_t size = wire_frame_size(next, pipe->bytes.size - pipe->parsed);
    if (size == 0) {
        pipe->taken = pipe->bytes.size;
        return false;
    }
    *frame = wire_read(next);
    pipe->parsed += size;
    if (pipe->taken < pipe->parsed)
        pipe->taken = pipe->parsed;
    REQUIRE(frame->channel <= MAX_CHANNEL, "a channel number is over channel-max");
    if (tracing && frame->method)
        trace_method(link, to, "gets", frame->channel, frame->method, frame->fields);
    return true;
}

void pipe_hang_up(struct link *link, enum side side, bool lossy)
{
    struct socket *socket = &link->sockets[side];
    size_t unread = socket->in.bytes.size - socket->in.taken;
    size_t lost = lossy ? below(&link->world->random, unread + 1) : 0;
    TRACE("%s %u hangs up, losing %zu bytes", side == CLIENT ? "client" : "broker", link->number,
          lost);
    socket->in.bytes.size -= lost;
    socket->in.ended = true;
    socket->out.broken = true;
}
