/* A chunk: consecutive records that fill one LMDB page. This is their layout on disk too. */
#ifndef STORE_CHUNK_H
#define STORE_CHUNK_H

#include "store/store.h"

#include <stddef.h>

enum {
    OFFSET_BITS = 24,
    MANTISSA_BITS = 16,
    EXPONENT_BITS = 5
};

struct __attribute__((packed)) record {
    struct store_key key;
    uint64_t detail : STORE_DETAIL_BITS;
    uint64_t kind : 2;
    /* An earlier record of the key may outlive this one. It would come back at the next start if
     * this one left the log first. */
    uint64_t covers : 1;
    uint64_t exponent : EXPONENT_BITS; /* the lifetime is mantissa << exponent milliseconds */
    uint64_t mantissa : MANTISSA_BITS; /* zero for a key that was forgotten */
    uint64_t offset_ms : OFFSET_BITS;  /* from the chunk's base */
};

struct __attribute__((packed)) chunk {
    uint64_t checksum;
    uint64_t base_ms;
    uint32_t count;
    struct record records[];
};

/* The longest value that LMDB keeps in one page of this machine. */
size_t chunk_bytes(void);

void chunk_sign(struct chunk *chunk, uint64_t number);
bool chunk_is_sound(const struct chunk *chunk, size_t size, uint64_t number);

static inline uint32_t chunk_capacity(size_t bytes)
{
    return (uint32_t)((bytes - sizeof(struct chunk)) / sizeof(struct record));
}

static inline bool chunk_takes(const struct chunk *chunk, uint32_t capacity, uint64_t time_ms)
{
    return chunk->count == 0 ||
           (chunk->count < capacity && (time_ms - chunk->base_ms) >> OFFSET_BITS == 0);
}

static inline void chunk_add(struct chunk *chunk, struct record record, uint64_t time_ms)
{
    if (chunk->count == 0)
        chunk->base_ms = time_ms;
    record.offset_ms = (time_ms - chunk->base_ms) & ((1U << OFFSET_BITS) - 1);
    chunk->records[chunk->count++] = record;
}

static inline uint64_t record_time(const struct chunk *chunk, const struct record *record)
{
    return chunk->base_ms + record->offset_ms;
}

static inline uint64_t record_lifetime(const struct record *record)
{
    return (uint64_t)record->mantissa << record->exponent;
}

static inline uint64_t record_expiry(const struct chunk *chunk, const struct record *record)
{
    return record_time(chunk, record) + record_lifetime(record);
}

/* Rounds down, by less than one part in 32,768. */
static inline void record_set_lifetime(struct record *record, uint64_t lifetime_ms)
{
    const uint64_t most_mantissa = (1U << MANTISSA_BITS) - 1;
    const unsigned most_exponent = (1U << EXPONENT_BITS) - 1;
    if (lifetime_ms > most_mantissa << most_exponent)
        lifetime_ms = most_mantissa << most_exponent;
    unsigned exponent = 64 - MANTISSA_BITS - (unsigned)__builtin_clzll(lifetime_ms | most_mantissa);
    record->exponent = exponent & most_exponent;
    record->mantissa = (uint16_t)(lifetime_ms >> exponent);
}

#endif
