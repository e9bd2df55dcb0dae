#include "proxy/amqp/properties.h"

/* The class, the weight and the body size come before the flags. */
#define FLAGS_OFFSET 12

static inline struct text read_if(struct reader *reader, unsigned flags, unsigned flag)
{
    return (flags & flag) != 0 ? read_short_string(reader) : (struct text){0};
}

/* Where each part that an edit changes begins. */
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

static uint8_t *put_sized(uint8_t *out, size_t prefix_size, struct text text)
{
    store_integer(out, prefix_size, text.size);
    return mempcpy(out + prefix_size, text.bytes, text.size);
}

size_t edited_header_size(const struct frame *frame, const struct header_edit *edit)
{
    /* The lengths of the table, the name and the value, and the value's type. */
    return frame->size + 4 + 1 + 4 + 1 + strlen(edit->name) + edit->value.size;
}

struct text edit_header(const struct frame *frame, const struct header_edit *edit, uint8_t *copy)
{
    struct properties properties;
    struct layout layout;
    walk(frame, &properties, &layout);
    struct text payload = frame_payload(frame);

    uint8_t *start = copy + FRAME_PREFIX_SIZE;
    uint8_t *table = put_range(start, payload.bytes, layout.headers);
    uint8_t *out = put_sized(table + 4, 1, text_of(edit->name));
    *out++ = 'S';
    out = put_sized(out, 4, edit->value);
    out = put_range(out, layout.after_headers - properties.headers.size, layout.after_headers);
    store_integer(table, 4, (size_t)(out - table) - 4);
    out =
        put_range(out, layout.after_headers, edit->detached ? layout.reply_to : layout.message_id);
    out = put_range(out, layout.message_id, payload.bytes + payload.size);

    unsigned flags = layout.flags | AMQP_BASIC_HEADERS_FLAG;
    if (edit->detached)
        flags &= ~(unsigned)(AMQP_BASIC_REPLY_TO_FLAG | AMQP_BASIC_EXPIRATION_FLAG);
    store_integer(start + FLAGS_OFFSET, 2, flags);
    return frame_seal(copy, AMQP_FRAME_HEADER, edit->channel, (size_t)(out - start));
}
