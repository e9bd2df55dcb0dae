/* The index: a multimap in RAM from 39 bits of a key's hash to positions in the log.
 *
 * It holds no keys, so the caller checks each candidate against the log. A bucket is one cache
 * line. Buckets form segments, which split and merge one at a time (linear hashing), so the index
 * changes size in place and without a pause. */
#ifndef STORE_INDEX_H
#define STORE_INDEX_H

#include "store/region.h"
#include "store/store.h"

enum {
    BUCKET_SLOTS = 7,
    SEGMENT_BITS = 10,
    SEGMENT_BUCKETS = 1 << SEGMENT_BITS
};

struct index_hash {
    uint32_t address; /* the low bits pick the bucket, the rest the segment */
    uint8_t tag;      /* has its top bit set, as zero marks a free slot */
};

struct bucket {
    uint8_t tags[BUCKET_SLOTS];
    uint8_t passed; /* entries that found this bucket full and went on; sticks at its maximum */
    uint32_t addresses[BUCKET_SLOTS];
    uint32_t positions[BUCKET_SLOTS];
};

struct index {
    struct region memory;
    uint64_t seeds[2];
    uint64_t count;
    uint32_t round; /* a power of two: the number of segments before any of them split */
    uint32_t split; /* how many of those have split */
    struct bucket *scratch;
};

/* A walk over the entries that have one hash. */
struct index_probe {
    struct index_hash hash;
    struct bucket *segment;
    struct bucket *bucket;
    uint64_t matches;
    unsigned steps;
    unsigned slot;
};

bool index_init(struct index *index);
void index_free(struct index *index);

/* Empties the index, and sizes it for `expected` entries if memory allows. */
void index_reset(struct index *index, uint64_t expected);

/* Call before each insert. False if the index is full and there is no memory to grow it. */
bool index_make_room(struct index *index);

void index_insert(struct index *index, struct index_hash hash, uint32_t position);

/* Points the probe at one entry. False if there is none. */
bool index_seek(const struct index *index, struct index_hash hash, uint32_t position,
                struct index_probe *probe);

/* Removes the entry that the probe is at. */
void index_remove(struct index *index, const struct index_probe *probe);

/* One step of giving memory back. False if there is none to give. */
bool index_shrink(struct index *index);

uint64_t index_bytes(const struct index *index);

/* Seeded, so that no publisher can choose ids that crowd one segment. */
static inline struct index_hash index_hash(const struct index *index, struct store_key key)
{
    __uint128_t product =
        (__uint128_t)(key.words[0] ^ index->seeds[0]) * (key.words[1] ^ index->seeds[1]);
    uint64_t mixed = ((uint64_t)product ^ (uint64_t)(product >> 64)) * 0x9e3779b97f4a7c15U;
    return (struct index_hash){(uint32_t)(mixed >> 32), (uint8_t)(mixed >> 24 | 0x80)};
}

static inline struct bucket *index_segment(const struct index *index, struct index_hash hash)
{
    uint32_t bits = hash.address >> SEGMENT_BITS;
    uint32_t segment = bits & (index->round - 1);
    segment |= segment < index->split ? bits & index->round : 0;
    return (struct bucket *)index->memory.base + (size_t)segment * SEGMENT_BUCKETS;
}

static inline struct bucket *index_bucket(struct bucket *segment, struct index_hash hash,
                                          unsigned steps)
{
    return &segment[(hash.address + steps) % SEGMENT_BUCKETS];
}

static inline void index_prefetch(const struct index *index, struct index_hash hash)
{
    struct bucket *segment = index_segment(index, hash);
    __builtin_prefetch(index_bucket(segment, hash, 0));
    __builtin_prefetch(index_bucket(segment, hash, 1));
    /* Without this, GCC takes a function that only prefetches for one with no effect. */
    __asm__ volatile("");
}

/* One bit, the top one of its byte, for each slot that has the tag. */
static inline uint64_t bucket_matches(const struct bucket *bucket, uint8_t tag)
{
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7fU;
    uint64_t word;
    __builtin_memcpy(&word, bucket, sizeof word);
    word ^= tag * 0x0101010101010101U;
    return ~(((word & low_bits) + low_bits) | word) & 0x0080808080808080U;
}

static inline struct index_probe index_probe(const struct index *index, struct index_hash hash)
{
    struct index_probe probe = {.hash = hash, .segment = index_segment(index, hash)};
    probe.bucket = index_bucket(probe.segment, hash, 0);
    probe.matches = bucket_matches(probe.bucket, hash.tag);
    return probe;
}

/* The next candidate's position, which the caller may overwrite. NULL at the end. */
static inline uint32_t *index_next(struct index_probe *probe)
{
    for (;;) {
        while (probe->matches) {
            probe->slot = (unsigned)__builtin_ctzll(probe->matches) / 8;
            probe->matches &= probe->matches - 1;
            if (probe->bucket->addresses[probe->slot] == probe->hash.address)
                return &probe->bucket->positions[probe->slot];
        }
        if (probe->bucket->passed == 0 || ++probe->steps == SEGMENT_BUCKETS)
            return NULL;
        probe->bucket = index_bucket(probe->segment, probe->hash, probe->steps);
        probe->matches = bucket_matches(probe->bucket, probe->hash.tag);
    }
}

#endif
