/* The methods that the proxy looks into. Decoding allocates nothing and points into the frame.
 * Each decoder returns false if the frame is too short for its fields. */
#ifndef PROXY_AMQP_METHODS_H
#define PROXY_AMQP_METHODS_H

#include "proxy/amqp/frame.h"

/* The method that opens a message: basic.publish, deliver, get-ok or return. */
struct envelope {
    amqp_method_number_t method;
    struct text route; /* the exchange and the routing key as they lie on the wire */
    struct text consumer_tag;
    uint64_t delivery_tag;
    uint16_t field_offset; /* in the frame, of the delivery tag or a publish's flags */
    bool mandatory;
};

static inline bool method_has_content(amqp_method_number_t method)
{
    return method == AMQP_BASIC_PUBLISH_METHOD || method == AMQP_BASIC_DELIVER_METHOD ||
           method == AMQP_BASIC_GET_OK_METHOD || method == AMQP_BASIC_RETURN_METHOD;
}

MUST_USE bool decode_envelope(const struct frame *frame, struct envelope *envelope);

struct text route_exchange(struct text route);
struct text route_routing_key(struct text route);

/* `frame_bytes` is the frame that was decoded, or a copy of it. */
void envelope_set_mandatory(const struct envelope *envelope, uint8_t *frame_bytes);
void envelope_set_delivery_tag(const struct envelope *envelope, uint8_t *frame_bytes, uint64_t tag);

/* basic.ack, nack or reject, in either direction. */
struct settlement {
    amqp_method_number_t method;
    uint64_t tag;
    bool multiple;
    bool requeue;
};

MUST_USE bool decode_settlement(const struct frame *frame, struct settlement *settlement);
struct text encode_settlement(struct frame_space *space, uint16_t channel,
                              struct settlement settlement);

/* basic.consume or basic.get. */
struct subscription {
    struct text queue;
    struct text consumer_tag;
    bool no_ack;
};

MUST_USE bool decode_subscription(const struct frame *frame, struct subscription *subscription);

struct exchange_declaration {
    struct text name;
    struct text type;
    struct text arguments;
};

MUST_USE bool decode_exchange_declare(const struct frame *frame,
                                      struct exchange_declaration *declaration);
MUST_USE bool decode_exchange_bind(const struct frame *frame, struct text *destination,
                                   struct text *source);

struct tuning {
    uint16_t channel_max;
    uint32_t frame_max;
    uint16_t heartbeat_s;
};

MUST_USE bool decode_tuning(const struct frame *frame, struct tuning *tuning);
MUST_USE bool decode_start_ok(const struct frame *frame, struct text *mechanism,
                              struct text *response);

/* For a method that begins with a short string: connection.open, queue.declare-ok,
 * basic.consume-ok, cancel and cancel-ok. */
MUST_USE bool decode_leading_name(const struct frame *frame, struct text *name);

/* For basic.cancel. */
bool cancel_is_nowait(const struct frame *frame);
void cancel_clear_nowait(const struct frame *frame);

/* The reply text of channel.close or connection.close, or nothing. */
struct text close_reply_text(const struct frame *frame);

/* connection.close on channel 0, else channel.close. */
struct text encode_close(struct frame_space *space, uint16_t channel, uint16_t code,
                         const char *reply, amqp_method_number_t failed_method);

#endif
