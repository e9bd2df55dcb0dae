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

/* The most that header_for_audit adds to a frame. */
#define AUDIT_HEADER_GROWTH 300

/* Copies a header that decode_properties accepted, to another channel. The copy names the original
 * exchange in `x-dedup-exchange`. It has no reply-to, which the broker may refuse on that channel,
 * and no expiration. Returns its size. */
size_t header_for_audit(const struct frame *frame, uint16_t channel, struct text exchange,
                        uint8_t *copy);

#endif
