#include "proxy/amqp/frame.h"

#include <assert.h>

struct text frame_seal(uint8_t *bytes, uint8_t type, uint16_t channel, size_t payload_size)
{
    bytes[0] = type;
    store_integer(bytes + 1, 2, channel);
    store_integer(bytes + 3, 4, payload_size);
    bytes[FRAME_PREFIX_SIZE + payload_size] = AMQP_FRAME_END;
    return (struct text){bytes, payload_size + FRAME_OVERHEAD};
}

struct text frame_encode_method(struct frame_space *space, uint16_t channel,
                                amqp_method_number_t method, void *fields)
{
    uint8_t *payload = space->bytes + FRAME_PREFIX_SIZE;
    store_integer(payload, METHOD_ID_SIZE, method);
    amqp_bytes_t room = {.len = sizeof space->bytes - FRAME_OVERHEAD - METHOD_ID_SIZE,
                         .bytes = payload + METHOD_ID_SIZE};
    int size = amqp_encode_method(method, fields, room);
    assert(size >= 0);
    return frame_seal(space->bytes, AMQP_FRAME_METHOD, channel, METHOD_ID_SIZE + (size_t)size);
}

struct text frame_encode_heartbeat(struct frame_space *space)
{
    return frame_seal(space->bytes, AMQP_FRAME_HEARTBEAT, 0, 0);
}
