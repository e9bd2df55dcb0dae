/* Several short texts end to end, each after its size byte: cheap to store, compare and save. */
#ifndef PROXY_OPS_PACKED_H
#define PROXY_OPS_PACKED_H

#include "proxy/core/policy.h"

#define PACKED_SIZE(texts) ((size_t)(texts) * (1 + NAME_MAX_BYTES))

/* Keeps the first NAME_MAX_BYTES. Returns where the next text goes. */
static inline uint8_t *pack(uint8_t *out, struct text text)
{
    *out = (uint8_t)(text.size < NAME_MAX_BYTES ? text.size : NAME_MAX_BYTES);
    /* gcc would inline a memcpy of under 256 bytes as "rep movs", which is slow to start. */
    if (*out > 0)
        memmove(out + 1, text.bytes, *out);
    return out + 1 + *out;
}

static inline struct text unpack(const uint8_t **cursor)
{
    struct text text = {*cursor + 1, **cursor};
    *cursor = text.bytes + text.size;
    return text;
}

static inline uint8_t *pack_sender(uint8_t *out, const struct address *address)
{
    return pack(pack(pack(out, address->user), address->vhost), address->exchange);
}

static inline uint8_t *pack_address(uint8_t *out, const struct address *address)
{
    return pack(pack_sender(out, address), address->routing_key);
}

/* The routing key is left empty. */
static inline struct address unpack_sender(const uint8_t **cursor)
{
    struct address address = {0};
    address.user = unpack(cursor);
    address.vhost = unpack(cursor);
    address.exchange = unpack(cursor);
    return address;
}

static inline struct address unpack_address(const uint8_t **cursor)
{
    struct address address = unpack_sender(cursor);
    address.routing_key = unpack(cursor);
    return address;
}

#endif
