/* A chunk: consecutive records that fill one LMDB page. This is their layout on disk too. */
#ifndef STORE_CHUNK_H
#define STORE_CHUNK_H

#include "store/store.h"

#include <stddef.h>

enum {
    OFFSET_BITS = 24,
    MANTISSA_BITS = 16,
    EXPONENT_BITS = 5,
    KIND_SHIFT = OFFSET_BITS + EXPONENT_BITS,
    OFFSET_MASK = (1 << OFFSET_BITS) - 1,
    MOST_MANTISSA = (1 << MANTISSA_BITS) - 1,
    MOST_EXPONENT = (1 << EXPONENT_BITS) - 1
};

/* An earlier record of the key may outlive this one. It would come back at the next start if this
 * one left the log first. */
#define RECORD_COVERS (1U << 31)

/* Two whole words after the key, so that a record is written and read back without a stall. */
struct __attribute__((packed, aligned(4))) record {
    struct store_key key;
    uint64_t body;  /* from the low end: the detail, the lifetime's mantissa */
    uint32_t marks; /* the time from the chunk's base, the lifetime's exponent, the kind, COVERS */
};

struct __attribute__((packed, aligned(4))) chunk {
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

static inline void chunk_add(struct chunk *chunk, const struct record *record, uint64_t time_ms)
{
    if (chunk->count == 0)
        chunk->base_ms = time_ms;
    struct record *added = &chunk->records[chunk->count++];
    added->key.words[0] = record->key.words[0];
    added->key.words[1] = record->key.words[1];
    added->body = record->body;
    added->marks = (record->marks & ~(uint32_t)OFFSET_MASK) | (uint32_t)(time_ms - chunk->base_ms);
}

/* Rounds the lifetime down, by less than one part in 32,768. */
static inline struct record record_make(enum store_kind kind, struct store_key key,
                                        uint64_t lifetime_ms, uint64_t detail)
{
    if (lifetime_ms > (uint64_t)MOST_MANTISSA << MOST_EXPONENT)
        lifetime_ms = (uint64_t)MOST_MANTISSA << MOST_EXPONENT;
    unsigned exponent = 64 - MANTISSA_BITS - (unsigned)__builtin_clzll(lifetime_ms | MOST_MANTISSA);
    return (struct record){.key = key,
                           .body = (detail & STORE_DETAIL_MASK) |
                                   lifetime_ms >> exponent << STORE_DETAIL_BITS,
                           .marks = exponent << OFFSET_BITS | (uint32_t)kind << KIND_SHIFT};
}

static inline enum store_kind record_kind(const struct record *record)
{
    return (enum store_kind)(record->marks >> KIND_SHIFT & 3);
}

static inline bool record_covers(const struct record *record)
{
    return record->marks & RECORD_COVERS;
}

static inline uint64_t record_time(const struct chunk *chunk, const struct record *record)
{
    return chunk->base_ms + (record->marks & OFFSET_MASK);
}

/* Zero for a key that was forgotten. */
static inline uint64_t record_lifetime(const struct record *record)
{
    return record->body >> STORE_DETAIL_BITS << (record->marks >> OFFSET_BITS & MOST_EXPONENT);
}

static inline uint64_t record_expiry(const struct chunk *chunk, const struct record *record)
{
    return record_time(chunk, record) + record_lifetime(record);
}

#endif
