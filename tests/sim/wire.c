#include "tests/sim/wire.h"

#include "tests/sim/arena.h"
#include "tests/sim/report.h"

#include <string.h>

enum {
    FRAME_PREFIX = 7,
    METHOD_PREFIX = 4,
    HEADER_PREFIX = 12,
    LARGEST_ENCODING = 4096
};

static void store_number(uint8_t *at, uint64_t value, size_t width)
{
    for (size_t i = 0; i < width; i++)
        at[i] = (uint8_t)(value >> (8 * (width - 1 - i)));
}

static uint64_t load_number(const uint8_t *at, size_t width)
{
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | at[i];
    return value;
}

void wire_put(struct bytes *out, const void *data, size_t size)
{
    if (size == 0)
        return;
    if (size > out->room - out->size) {
        out->room = 2 * (out->size + size) + 256;
        uint8_t *grown = arena_take(out->room);
        if (out->size > 0)
            memcpy(grown, out->data, out->size);
        out->data = grown;
    }
    memcpy(out->data + out->size, data, size);
    out->size += size;
}

void wire_put_frame(struct bytes *out, uint8_t type, uint16_t channel, amqp_bytes_t payload)
{
    uint8_t prefix[FRAME_PREFIX] = {type};
    store_number(prefix + 1, channel, 2);
    store_number(prefix + 3, payload.len, 4);
    wire_put(out, prefix, sizeof prefix);
    wire_put(out, payload.bytes, payload.len);
    wire_put(out, &(uint8_t){AMQP_FRAME_END}, 1);
}

void wire_put_method(struct bytes *out, uint16_t channel, amqp_method_number_t id, void *fields)
{
    uint8_t payload[LARGEST_ENCODING];
    store_number(payload, id, METHOD_PREFIX);
    amqp_bytes_t room = {sizeof payload - METHOD_PREFIX, payload + METHOD_PREFIX};
    int size = amqp_encode_method(id, fields, room);
    REQUIRE(size >= 0, "can't encode %s", amqp_method_name(id));
    wire_put_frame(out, AMQP_FRAME_METHOD, channel,
                   (amqp_bytes_t){METHOD_PREFIX + (size_t)size, payload});
}

amqp_bytes_t wire_header(amqp_basic_properties_t *properties, uint64_t body_size)
{
    uint8_t payload[LARGEST_ENCODING];
    store_number(payload, (uint64_t)AMQP_BASIC_CLASS << 16, 4);
    store_number(payload + 4, body_size, 8);
    amqp_bytes_t room = {sizeof payload - HEADER_PREFIX, payload + HEADER_PREFIX};
    int encoded = amqp_encode_properties(AMQP_BASIC_CLASS, properties, room);
    REQUIRE(encoded >= 0, "can't encode properties");
    size_t size = HEADER_PREFIX + (size_t)encoded;
    return (amqp_bytes_t){size, memcpy(arena_take(size), payload, size)};
}

size_t wire_frame_size(const uint8_t *data, size_t size)
{
    if (size < FRAME_PREFIX)
        return 0;
    size_t whole = FRAME_PREFIX + load_number(data + 3, 4) + 1;
    return whole <= size ? whole : 0;
}

static amqp_bytes_t after(amqp_bytes_t payload, size_t prefix)
{
    REQUIRE(payload.len >= prefix, "a frame is too short");
    return (amqp_bytes_t){payload.len - prefix, (uint8_t *)payload.bytes + prefix};
}

static amqp_pool_t *fresh_pool(void)
{
    static amqp_pool_t pool;
    if (pool.pagesize == 0)
        init_amqp_pool(&pool, LARGEST_ENCODING);
    recycle_amqp_pool(&pool);
    return &pool;
}

struct wire_frame wire_read(const uint8_t *data)
{
    const uint8_t *payload = data + FRAME_PREFIX;
    struct wire_frame frame = {.type = data[0],
                               .channel = (uint16_t)load_number(data + 1, 2),
                               .payload = {load_number(data + 3, 4), (void *)payload}};
    REQUIRE(payload[frame.payload.len] == AMQP_FRAME_END, "a frame has no end marker");
    if (frame.type == AMQP_FRAME_METHOD) {
        amqp_bytes_t fields = after(frame.payload, METHOD_PREFIX);
        frame.method = (amqp_method_number_t)load_number(payload, METHOD_PREFIX);
        int status = amqp_decode_method(frame.method, fresh_pool(), fields, &frame.fields);
        REQUIRE(status == 0, "a method is malformed");
    } else if (frame.type == AMQP_FRAME_HEADER) {
        amqp_bytes_t encoded = after(frame.payload, HEADER_PREFIX);
        void *decoded = NULL;
        int status = amqp_decode_properties(AMQP_BASIC_CLASS, fresh_pool(), encoded, &decoded);
        REQUIRE(status == 0, "a content header is malformed");
        frame.properties = decoded;
        frame.body_size = load_number(payload + 4, 8);
    } else {
        REQUIRE(frame.type == AMQP_FRAME_BODY || frame.type == AMQP_FRAME_HEARTBEAT,
                "a frame has an unknown type");
    }
    return frame;
}

bool wire_equal(amqp_bytes_t a, amqp_bytes_t b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.bytes, b.bytes, a.len) == 0);
}
