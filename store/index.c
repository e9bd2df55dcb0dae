#include "store/index.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define SEGMENT_BYTES (SEGMENT_BUCKETS * sizeof(struct bucket))
#define MOST_BYTES ((size_t)16 << 30)

/* Entries for each segment of 7,168 slots. Doubling at GROW_LOAD takes 23.4 bytes an entry. */
enum {
    GROW_LOAD = 5600,
    GROW_LEAD = 32768, /* inserts in all: time for even a small index to get its memory */
    SPLIT_LOAD = 5750,
    INSERTS_PER_SPLIT = 128,
    MERGE_LOAD = 4000,
    FULL_LOAD = 6000
};

static_assert(sizeof(struct bucket) == 64, "a bucket is a cache line");
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "bucket_matches numbers slots by byte");

static struct bucket *segment_at(const struct index *index, uint32_t number)
{
    return (struct bucket *)index->memory.base + (size_t)number * SEGMENT_BUCKETS;
}

uint64_t index_bytes(const struct index *index)
{
    return (index->round + index->split) * SEGMENT_BYTES;
}

bool index_init(struct index *index)
{
    *index = (struct index){.round = 1, .scratch = malloc(SEGMENT_BYTES)};
    if (!index->scratch || getrandom(index->seeds, sizeof index->seeds, 0) != sizeof index->seeds ||
        !region_reserve(&index->memory, region_budget(MOST_BYTES)))
        return false;
    region_use_huge_pages(&index->memory);
    return region_grow(&index->memory, SEGMENT_BYTES);
}

void index_free(struct index *index)
{
    region_release(&index->memory);
    free(index->scratch);
}

void index_reset(struct index *index, uint64_t expected)
{
    region_shrink(&index->memory, SEGMENT_BYTES);
    index->count = 0;
    index->split = 0;
    index->round = 1;
    while (expected > (uint64_t)index->round * GROW_LOAD &&
           region_grow(&index->memory, 2 * index_bytes(index)))
        index->round *= 2;
    memset(index->memory.base, 0, index_bytes(index));
}

static inline void place(const struct index *index, struct index_hash hash, uint32_t position)
{
    struct bucket *segment = index_segment(index, hash);
    for (unsigned steps = 0;; steps++) {
        assert(steps < SEGMENT_BUCKETS); /* FULL_LOAD is 15 standard deviations short of this */
        struct bucket *bucket = index_bucket(segment, hash, steps);
        uint64_t vacant = bucket_matches(bucket, 0);
        if (vacant) {
            int slot = __builtin_ctzll(vacant) / 8;
            bucket->tags[slot] = hash.tag;
            bucket->addresses[slot] = hash.address;
            bucket->positions[slot] = position;
            return;
        }
        if (bucket->passed < UINT8_MAX)
            bucket->passed++;
    }
}

static void place_all(const struct index *index, const struct bucket *segment)
{
    for (const struct bucket *bucket = segment; bucket < segment + SEGMENT_BUCKETS; bucket++)
        for (int slot = 0; slot < BUCKET_SLOTS; slot++)
            if (bucket->tags[slot])
                place(index, (struct index_hash){bucket->addresses[slot], bucket->tags[slot]},
                      bucket->positions[slot]);
}

static bool split_segment(struct index *index)
{
    if (!region_grow(&index->memory, index_bytes(index) + SEGMENT_BYTES))
        return false;
    struct bucket *segment = segment_at(index, index->split);
    memcpy(index->scratch, segment, SEGMENT_BYTES);
    memset(segment, 0, SEGMENT_BYTES);
    memset(segment_at(index, index->round + index->split), 0, SEGMENT_BYTES);
    if (++index->split == index->round) {
        index->round *= 2;
        index->split = 0;
    }
    place_all(index, index->scratch);
    return true;
}

bool index_make_room(struct index *index)
{
    if (index->count + GROW_LEAD < (uint64_t)index->round * GROW_LOAD)
        return true;
    region_grow_ahead(&index->memory, 2 * SEGMENT_BYTES * index->round);
    /* Segments fill evenly, so all are due at once. Their splits are spread over the inserts. */
    uint64_t due = (uint64_t)index->round * SPLIT_LOAD + (uint64_t)index->split * INSERTS_PER_SPLIT;
    return index->count < due || split_segment(index) ||
           index->count < (uint64_t)index->round * FULL_LOAD;
}

bool index_shrink(struct index *index)
{
    uint32_t round = index->split > 0 ? index->round : index->round / 2;
    if (index->count >= (uint64_t)round * MERGE_LOAD)
        return false;
    index->split = (index->split > 0 ? index->split : round) - 1;
    index->round = round;
    place_all(index, segment_at(index, index->round + index->split));
    region_shrink(&index->memory, index_bytes(index));
    return true;
}

void index_insert(struct index *index, struct index_hash hash, uint32_t position)
{
    place(index, hash, position);
    index->count++;
}

bool index_seek(const struct index *index, struct index_hash hash, uint32_t position,
                struct index_probe *probe)
{
    *probe = index_probe(index, hash);
    for (const uint32_t *candidate; (candidate = index_next(probe));)
        if (*candidate == position)
            return true;
    return false;
}

void index_remove(struct index *index, const struct index_probe *probe)
{
    probe->bucket->tags[probe->slot] = 0;
    for (unsigned steps = 0; steps < probe->steps; steps++) {
        struct bucket *bucket = index_bucket(probe->segment, probe->hash, steps);
        if (bucket->passed < UINT8_MAX)
            bucket->passed--;
    }
    index->count--;
}
