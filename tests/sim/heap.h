/* Counts the heap that the core holds. The linker routes its allocations through here. */
#ifndef TESTS_SIM_HEAP_H
#define TESTS_SIM_HEAP_H

#include <stddef.h>

size_t heap_in_use(void);

#endif
