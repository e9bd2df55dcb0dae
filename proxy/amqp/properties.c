#include "proxy/amqp/properties.h"

/* The class, the weight and the body size come before the flags. */
#define FLAGS_OFFSET 12

static inline struct text read_if(struct reader *reader, unsigned flags, unsigned flag)
{
    return (flags & flag) != 0 ? read_short_string(reader) : (struct text){0};
}

/* Where each part that the audit copy changes begins. */
struct layout {
    unsigned flags;
    const uint8_t *headers;
    const uint8_t *after_headers;
    const uint8_t *reply_to;
    const uint8_t *message_id;
};

static inline bool walk(const struct frame *frame, struct properties *properties,
                        struct layout *layout)
{
    struct reader reader = reader_of(frame_payload(frame));
    read_u32(&reader);
    properties->body_size = read_u64(&reader);
    unsigned flags = read_u16(&reader);
    layout->flags = flags;
    read_if(&reader, flags, AMQP_BASIC_CONTENT_TYPE_FLAG);
    read_if(&reader, flags, AMQP_BASIC_CONTENT_ENCODING_FLAG);
    layout->headers = reader.next;
    properties->headers =
        (flags & AMQP_BASIC_HEADERS_FLAG) != 0 ? read_long_string(&reader) : (struct text){0};
    layout->after_headers = reader.next;
    if ((flags & AMQP_BASIC_DELIVERY_MODE_FLAG) != 0)
        read_u8(&reader);
    if ((flags & AMQP_BASIC_PRIORITY_FLAG) != 0)
        read_u8(&reader);
    properties->correlation_id = read_if(&reader, flags, AMQP_BASIC_CORRELATION_ID_FLAG);
    layout->reply_to = reader.next;
    read_if(&reader, flags, AMQP_BASIC_REPLY_TO_FLAG);
    read_if(&reader, flags, AMQP_BASIC_EXPIRATION_FLAG);
    layout->message_id = reader.next;
    properties->message_id = read_if(&reader, flags, AMQP_BASIC_MESSAGE_ID_FLAG);
    return !reader.failed;
}

bool decode_properties(const struct frame *frame, struct properties *properties)
{
    struct layout layout;
    return walk(frame, properties, &layout);
}

uint64_t header_body_size(const struct frame *frame)
{
    struct reader reader = reader_of(frame_payload(frame));
    read_u32(&reader);
    return read_u64(&reader);
}

static uint8_t *put_range(uint8_t *out, const uint8_t *from, const uint8_t *to)
{
    return mempcpy(out, from, (size_t)(to - from));
}

size_t header_for_audit(const struct frame *frame, uint16_t channel, struct text exchange,
                        uint8_t *copy)
{
    static const char field_start[] = "\x10x-dedup-exchangeS";
    struct properties properties;
    struct layout layout;
    walk(frame, &properties, &layout);
    struct text payload = frame_payload(frame);

    uint8_t *start = copy + FRAME_PREFIX_SIZE;
    uint8_t *table = put_range(start, payload.bytes, layout.headers);
    uint8_t *out = mempcpy(table + 4, field_start, sizeof field_start - 1);
    store_integer(out, 4, exchange.size);
    out = mempcpy(out + 4, exchange.bytes, exchange.size);
    out = put_range(out, layout.after_headers - properties.headers.size, layout.after_headers);
    store_integer(table, 4, (size_t)(out - table) - 4);
    out = put_range(out, layout.after_headers, layout.reply_to);
    out = put_range(out, layout.message_id, payload.bytes + payload.size);

    unsigned removed = AMQP_BASIC_REPLY_TO_FLAG | AMQP_BASIC_EXPIRATION_FLAG;
    store_integer(start + FLAGS_OFFSET, 2, (layout.flags | AMQP_BASIC_HEADERS_FLAG) & ~removed);
    return frame_seal(copy, AMQP_FRAME_HEADER, channel, (size_t)(out - start)).size;
}
