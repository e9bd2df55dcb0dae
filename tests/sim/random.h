/* SplitMix64: the same seed gives the same run on every machine. */
#ifndef TESTS_SIM_RANDOM_H
#define TESTS_SIM_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

static inline uint64_t random_next(struct random *random)
{
    random->state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t mixed = random->state;
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ (mixed >> 31);
}

static inline unsigned below(struct random *random, uint64_t bound)
{
    return (unsigned)(((random_next(random) >> 32) * bound) >> 32);
}

static inline bool one_in(struct random *random, unsigned odds)
{
    return below(random, odds) == 0;
}

#endif
