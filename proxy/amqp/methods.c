#include "proxy/amqp/methods.h"

enum {
    PUBLISH_MANDATORY = 1,
    SETTLE_MULTIPLE = 1,
    NACK_REQUEUE = 2,
    REJECT_REQUEUE = 1,
    CONSUME_NO_ACK = 2,
    GET_NO_ACK = 1,
    CANCEL_NOWAIT = 1
};

bool decode_envelope(const struct frame *frame, struct envelope *envelope)
{
    struct reader reader = frame_arguments(frame);
    *envelope = (struct envelope){.method = frame_method(frame)};
    if (envelope->method == AMQP_BASIC_PUBLISH_METHOD) {
        read_u16(&reader);
    } else if (envelope->method == AMQP_BASIC_RETURN_METHOD) {
        read_u16(&reader);
        read_short_string(&reader);
    } else {
        if (envelope->method == AMQP_BASIC_DELIVER_METHOD)
            envelope->consumer_tag = read_short_string(&reader);
        envelope->field_offset = (uint16_t)(reader.next - frame->bytes);
        envelope->delivery_tag = read_u64(&reader);
        read_u8(&reader);
    }

    const uint8_t *route = reader.next;
    read_short_string(&reader);
    read_short_string(&reader);
    envelope->route = (struct text){route, (size_t)(reader.next - route)};

    if (envelope->method == AMQP_BASIC_PUBLISH_METHOD) {
        envelope->field_offset = (uint16_t)(reader.next - frame->bytes);
        envelope->mandatory = (read_u8(&reader) & PUBLISH_MANDATORY) != 0;
    }
    return !reader.failed;
}

struct text route_exchange(struct text route)
{
    struct reader reader = reader_of(route);
    return read_short_string(&reader);
}

struct text route_routing_key(struct text route)
{
    struct reader reader = reader_of(route);
    read_short_string(&reader);
    return read_short_string(&reader);
}

void envelope_set_mandatory(const struct envelope *envelope, uint8_t *frame_bytes)
{
    frame_bytes[envelope->field_offset] |= PUBLISH_MANDATORY;
}

void envelope_set_delivery_tag(const struct envelope *envelope, uint8_t *frame_bytes, uint64_t tag)
{
    store_integer(frame_bytes + envelope->field_offset, 8, tag);
}

bool decode_settlement(const struct frame *frame, struct settlement *settlement)
{
    struct reader reader = frame_arguments(frame);
    settlement->method = frame_method(frame);
    settlement->tag = read_u64(&reader);
    uint8_t flags = read_u8(&reader);
    bool is_reject = settlement->method == AMQP_BASIC_REJECT_METHOD;
    settlement->multiple = !is_reject && (flags & SETTLE_MULTIPLE) != 0;
    settlement->requeue = (flags & (is_reject ? REJECT_REQUEUE : NACK_REQUEUE)) != 0;
    return !reader.failed;
}

struct text encode_settlement(struct frame_space *space, uint16_t channel,
                              struct settlement settlement)
{
    amqp_basic_ack_t ack = {settlement.tag, settlement.multiple};
    amqp_basic_nack_t nack = {settlement.tag, settlement.multiple, settlement.requeue};
    amqp_basic_reject_t reject = {settlement.tag, settlement.requeue};
    void *fields = &ack;
    if (settlement.method == AMQP_BASIC_NACK_METHOD)
        fields = &nack;
    if (settlement.method == AMQP_BASIC_REJECT_METHOD)
        fields = &reject;
    return frame_encode_method(space, channel, settlement.method, fields);
}

bool decode_subscription(const struct frame *frame, struct subscription *subscription)
{
    struct reader reader = frame_arguments(frame);
    bool is_get = frame_method(frame) == AMQP_BASIC_GET_METHOD;
    read_u16(&reader);
    subscription->queue = read_short_string(&reader);
    subscription->consumer_tag = is_get ? (struct text){0} : read_short_string(&reader);
    subscription->no_ack = (read_u8(&reader) & (is_get ? GET_NO_ACK : CONSUME_NO_ACK)) != 0;
    return !reader.failed;
}

bool decode_exchange_declare(const struct frame *frame, struct exchange_declaration *declaration)
{
    struct reader reader = frame_arguments(frame);
    read_u16(&reader);
    declaration->name = read_short_string(&reader);
    declaration->type = read_short_string(&reader);
    read_u8(&reader);
    declaration->arguments = read_long_string(&reader);
    return !reader.failed;
}

bool decode_exchange_bind(const struct frame *frame, struct text *destination, struct text *source)
{
    struct reader reader = frame_arguments(frame);
    read_u16(&reader);
    *destination = read_short_string(&reader);
    *source = read_short_string(&reader);
    return !reader.failed;
}

bool decode_tuning(const struct frame *frame, struct tuning *tuning)
{
    struct reader reader = frame_arguments(frame);
    tuning->channel_max = read_u16(&reader);
    tuning->frame_max = read_u32(&reader);
    tuning->heartbeat_s = read_u16(&reader);
    return !reader.failed;
}

bool decode_start_ok(const struct frame *frame, struct text *mechanism, struct text *response)
{
    struct reader reader = frame_arguments(frame);
    read_long_string(&reader);
    *mechanism = read_short_string(&reader);
    *response = read_long_string(&reader);
    return !reader.failed;
}

bool decode_leading_name(const struct frame *frame, struct text *name)
{
    struct reader reader = frame_arguments(frame);
    *name = read_short_string(&reader);
    return !reader.failed;
}

/* NULL if the frame is too short. */
static uint8_t *cancel_flags(const struct frame *frame)
{
    struct reader reader = frame_arguments(frame);
    read_short_string(&reader);
    return reader.left == 0 ? NULL : frame->bytes + (reader.next - frame->bytes);
}

bool cancel_is_nowait(const struct frame *frame)
{
    const uint8_t *flags = cancel_flags(frame);
    return flags != NULL && (*flags & CANCEL_NOWAIT) != 0;
}

void cancel_clear_nowait(const struct frame *frame)
{
    uint8_t *flags = cancel_flags(frame);
    if (flags != NULL)
        *flags &= (uint8_t)~CANCEL_NOWAIT;
}

struct text close_reply_text(const struct frame *frame)
{
    struct reader reader = frame_arguments(frame);
    read_u16(&reader);
    return read_short_string(&reader);
}

struct text encode_close(struct frame_space *space, uint16_t channel, uint16_t code,
                         const char *reply, amqp_method_number_t failed_method)
{
    amqp_bytes_t text = amqp_cstring_bytes(reply);
    uint16_t class_id = (uint16_t)(failed_method >> 16);
    uint16_t method_id = (uint16_t)failed_method;
    if (channel == 0)
        return frame_encode_method(space, 0, AMQP_CONNECTION_CLOSE_METHOD,
                                   &(amqp_connection_close_t){code, text, class_id, method_id});
    return frame_encode_method(space, channel, AMQP_CHANNEL_CLOSE_METHOD,
                               &(amqp_channel_close_t){code, text, class_id, method_id});
}
