/* A message's content header. */
#ifndef PROXY_AMQP_PROPERTIES_H
#define PROXY_AMQP_PROPERTIES_H

#include "proxy/amqp/frame.h"

/* A property that is absent is empty. */
struct properties {
    uint64_t body_size;
    struct text headers;
    struct text correlation_id;
    struct text message_id;
};

/* Reads as far as the message-id. False if the frame ends before that. */
MUST_USE bool decode_properties(const struct frame *frame, struct properties *properties);

/* 0 if the frame is too short to say. */
uint64_t header_body_size(const struct frame *frame);

/* A change to a content header. */
struct header_edit {
    uint16_t channel;
    const char *name; /* of a string to add to the headers */
    struct text value;
    bool detached; /* drops reply-to, which only its own channel may use, and the expiration */
};

/* The most that the edited copy of a frame takes. */
size_t edited_header_size(const struct frame *frame, const struct header_edit *edit);

/* `frame` is one that decode_properties accepted. */
struct text edit_header(const struct frame *frame, const struct header_edit *edit, uint8_t *copy);

#endif
