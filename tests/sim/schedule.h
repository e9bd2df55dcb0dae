/* Letting time pass, and letting everything that can move, move. */
#ifndef TESTS_SIM_SCHEDULE_H
#define TESTS_SIM_SCHEDULE_H

#include "tests/sim/world.h"

/* Runs peers and proxies until they all wait, with the clock standing still. */
void schedule_settle(struct world *world);

/* Time passes while bytes, confirms and deadlines wait: somebody is slow. */
void schedule_stall(struct world *world, uint64_t duration_ms);

/* Time passes while everyone keeps up, and each deadline is met on the dot. */
void schedule_idle(struct world *world, uint64_t duration_ms);

void schedule_shared_outage(struct replica *replica);

#endif
