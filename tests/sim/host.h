/* The event loop around the core. Like the real one, it learns what a connection wants only when
 * the core flushes it, so a change that the core forgets to announce shows up as a hang. */
#ifndef TESTS_SIM_HOST_H
#define TESTS_SIM_HOST_H

#include "tests/sim/world.h"

void host_start(struct replica *replica);
void host_stop(struct replica *replica);

/* kill -9, perhaps in the middle of a turn, and a new process on the same store. */
void host_restart(struct replica *replica);

/* Takes up the world's current policy. */
void host_reload(struct replica *replica);

void host_accept(struct link *link);
void host_shut_down(struct link *link);

/* Each of these returns false if there was nothing to do. All but the last leave a turn open. */
bool host_read(struct link *link, enum side from, size_t most);
bool host_attend(struct link *link); /* a finished connect, a writable socket or a deadline */
bool host_take_shared_answer(struct replica *replica);
bool host_end_turn(struct replica *replica);

#endif
