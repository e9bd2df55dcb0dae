/* The one bounds-checked reader. A read past the end gives zeros and sets `failed` for good, so a
 * caller reads all its fields and checks once. */
#ifndef PROXY_AMQP_READER_H
#define PROXY_AMQP_READER_H

#include "proxy/amqp/text.h"

#include <endian.h>

struct reader {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct reader reader_of(struct text text)
{
    return (struct reader){text.bytes, text.size, false};
}

static inline struct text read_bytes(struct reader *reader, size_t size)
{
    if (size > reader->left) {
        reader->failed = true;
        reader->left = 0;
        size = 0;
    }
    struct text text = {reader->next, size};
    if (size > 0)
        reader->next += size;
    reader->left -= size;
    return text;
}

/* A big-endian integer of 1 to 8 bytes. */
static inline uint64_t load_integer(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return be64toh(value) >> (64 - 8 * size);
}

static inline void store_integer(uint8_t *bytes, size_t size, uint64_t value)
{
    value = htobe64(value << (64 - 8 * size));
    memcpy(bytes, &value, size);
}

static inline uint64_t read_integer(struct reader *reader, size_t size)
{
    struct text text = read_bytes(reader, size);
    return text.size > 0 ? load_integer(text.bytes, size) : 0;
}

static inline uint8_t read_u8(struct reader *reader)
{
    return (uint8_t)read_integer(reader, 1);
}

static inline uint16_t read_u16(struct reader *reader)
{
    return (uint16_t)read_integer(reader, 2);
}

static inline uint32_t read_u32(struct reader *reader)
{
    return (uint32_t)read_integer(reader, 4);
}

static inline uint64_t read_u64(struct reader *reader)
{
    return read_integer(reader, 8);
}

static inline struct text read_short_string(struct reader *reader)
{
    return read_bytes(reader, read_u8(reader));
}

/* Also a table or an array, which have the same length prefix. */
static inline struct text read_long_string(struct reader *reader)
{
    return read_bytes(reader, read_u32(reader));
}

#endif
