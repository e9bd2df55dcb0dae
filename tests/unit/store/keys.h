/* Reproducible keys and random numbers (SplitMix64). */
#ifndef TESTS_STORE_KEYS_H
#define TESTS_STORE_KEYS_H

#include "store/store.h"

static inline uint64_t next_random(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15U;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return value ^ value >> 31;
}

static inline struct store_key key_of(uint64_t id)
{
    uint64_t first = next_random(&id);
    return (struct store_key){{first, next_random(&id)}};
}

#endif
