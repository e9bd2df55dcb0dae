/* Frames: finding their edges, and making the few that the proxy adds. */
#ifndef PROXY_AMQP_FRAME_H
#define PROXY_AMQP_FRAME_H

#include "proxy/amqp/reader.h"

#include <amqp.h>
#include <amqp_framing.h>

#define FRAME_PREFIX_SIZE 7
#define FRAME_OVERHEAD 8
#define METHOD_ID_SIZE 4

/* A whole frame where it lies. Not const: some fields are rewritten in place. */
struct frame {
    uint8_t *bytes;
    size_t size;
    uint16_t channel;
    uint8_t type;
};

enum frame_status {
    FRAME_WHOLE,
    FRAME_PARTIAL, /* `size` is how many bytes are needed to tell more */
    FRAME_BAD_TYPE,
    FRAME_TOO_LARGE,
    FRAME_BAD_END
};

static inline MUST_USE enum frame_status frame_parse(uint8_t *bytes, size_t size,
                                                     size_t max_payload, struct frame *frame)
{
    *frame = (struct frame){.bytes = bytes, .size = FRAME_PREFIX_SIZE};
    if (size < FRAME_PREFIX_SIZE)
        return FRAME_PARTIAL;
    size_t payload = load_integer(bytes + 3, 4);
    frame->type = bytes[0];
    frame->channel = (uint16_t)load_integer(bytes + 1, 2);
    frame->size = payload + FRAME_OVERHEAD;
    if ((frame->type < AMQP_FRAME_METHOD || frame->type > AMQP_FRAME_BODY) &&
        frame->type != AMQP_FRAME_HEARTBEAT)
        return FRAME_BAD_TYPE;
    if (payload > max_payload)
        return FRAME_TOO_LARGE;
    if (size < frame->size)
        return FRAME_PARTIAL;
    return bytes[frame->size - 1] == AMQP_FRAME_END ? FRAME_WHOLE : FRAME_BAD_END;
}

/* A run of frames, consumed from the front. */
struct frames {
    uint8_t *bytes;
    size_t size;
    size_t max_payload;
};

static inline void frames_skip(struct frames *frames, size_t size)
{
    frames->bytes += size;
    frames->size -= size;
}

/* Takes the next frame if it is whole and well formed. */
static inline bool frames_next(struct frames *frames, struct frame *frame)
{
    if (frame_parse(frames->bytes, frames->size, frames->max_payload, frame) != FRAME_WHOLE)
        return false;
    frames_skip(frames, frame->size);
    return true;
}

static inline struct text frame_text(const struct frame *frame)
{
    return (struct text){frame->bytes, frame->size};
}

static inline struct text frame_payload(const struct frame *frame)
{
    return (struct text){frame->bytes + FRAME_PREFIX_SIZE, frame->size - FRAME_OVERHEAD};
}

/* The class and method as rabbitmq-c numbers them, or 0 if this is no method frame. */
static inline amqp_method_number_t frame_method(const struct frame *frame)
{
    if (frame->type != AMQP_FRAME_METHOD || frame->size < FRAME_OVERHEAD + METHOD_ID_SIZE)
        return 0;
    return (amqp_method_number_t)load_integer(frame->bytes + FRAME_PREFIX_SIZE, METHOD_ID_SIZE);
}

/* Reads what follows a method's id. */
static inline struct reader frame_arguments(const struct frame *frame)
{
    struct reader reader = reader_of(frame_payload(frame));
    read_bytes(&reader, METHOD_ID_SIZE);
    return reader;
}

/* Room for any method with up to two short strings and no table. */
struct frame_space {
    uint8_t bytes[600];
};

/* Writes the prefix and the end mark around a payload that is already in place. */
struct text frame_seal(uint8_t *bytes, uint8_t type, uint16_t channel, size_t payload_size);

/* `fields` is rabbitmq-c's struct for the method. */
struct text frame_encode_method(struct frame_space *space, uint16_t channel,
                                amqp_method_number_t method, void *fields);

struct text frame_encode_heartbeat(struct frame_space *space);

static inline amqp_bytes_t text_as_amqp_bytes(struct text text)
{
    return (amqp_bytes_t){.len = text.size, .bytes = (void *)text.bytes};
}

#endif
