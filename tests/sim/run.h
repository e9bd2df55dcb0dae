/* One run: a scenario, random steps, and an orderly end. */
#ifndef TESTS_SIM_RUN_H
#define TESTS_SIM_RUN_H

#include "tests/sim/world.h"

/* Adds to `sightings`. The ledger may be NULL. A failed check doesn't return. */
void run_seed(uint64_t seed, struct ledger *ledger, uint64_t sightings[SIGHTINGS]);

#endif
