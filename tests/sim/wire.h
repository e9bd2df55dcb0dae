/* Frames as the models write and read them: through rabbitmq-c, not the proxy's own codec. */
#ifndef TESTS_SIM_WIRE_H
#define TESTS_SIM_WIRE_H

#include <amqp.h>
#include <amqp_framing.h>
#include <stdbool.h>

#define WIRE_PROTOCOL_HEADER "AMQP\0\0\x09\x01"
#define WIRE_PROTOCOL_HEADER_SIZE 8

/* Grows in the arena. */
struct bytes {
    uint8_t *data;
    size_t size;
    size_t room;
};

void wire_put(struct bytes *out, const void *data, size_t size);
void wire_put_frame(struct bytes *out, uint8_t type, uint16_t channel, amqp_bytes_t payload);
void wire_put_method(struct bytes *out, uint16_t channel, amqp_method_number_t id, void *fields);

/* The payload of a content header frame. */
amqp_bytes_t wire_header(amqp_basic_properties_t *properties, uint64_t body_size);

/* What is decoded lasts until the next frame is read. */
struct wire_frame {
    uint8_t type;
    uint16_t channel;
    amqp_bytes_t payload;
    amqp_method_number_t method; /* 0 unless it is a method frame */
    void *fields;
    amqp_basic_properties_t *properties; /* of a header frame */
    uint64_t body_size;
};

/* The size of the first frame, or 0 if it is incomplete. */
size_t wire_frame_size(const uint8_t *data, size_t size);

/* Reads a complete frame. A malformed one fails the run. */
struct wire_frame wire_read(const uint8_t *data);

bool wire_equal(amqp_bytes_t a, amqp_bytes_t b);

#endif
