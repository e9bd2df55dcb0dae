/* As in the core, running out of memory aborts: a dead proxy loses nothing that it confirmed. */
#ifndef PROXY_OPS_MEMORY_H
#define PROXY_OPS_MEMORY_H

#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline void *allocated(void *pointer)
{
    if (pointer == NULL)
        abort();
    return pointer;
}

/* Zeroed. */
static inline void *allocate(size_t size)
{
    return allocated(calloc(1, size));
}

#endif
