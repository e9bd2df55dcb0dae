/* The models' memory. It is apart from the heap, so that the heap measures the core alone. */
#ifndef TESTS_SIM_ARENA_H
#define TESTS_SIM_ARENA_H

#include <stddef.h>

/* Zeroed, and valid until the next reset. */
void *arena_take(size_t size);
void arena_reset(void);

#endif
