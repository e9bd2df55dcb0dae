/* One run: a scenario, random steps, and an orderly end. */
#ifndef TESTS_SIM_RUN_H
#define TESTS_SIM_RUN_H

#include "tests/sim/world.h"

/* Whether the seed's run can be repeated with `split`. */
static inline bool seed_is_splittable(uint64_t seed)
{
    return seed % 4 == 0;
}

/* Returns a digest of every verdict, and adds to `sightings`. With `split`, the same bytes reach
 * the core in other pieces. A failed check doesn't return. */
uint64_t run_seed(uint64_t seed, bool split, uint64_t sightings[SIGHTINGS]);

#endif
