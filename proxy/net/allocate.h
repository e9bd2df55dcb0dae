/* As in the core, running out of memory aborts: a dead proxy loses nothing that it confirmed. */
#ifndef PROXY_NET_ALLOCATE_H
#define PROXY_NET_ALLOCATE_H

#include <stdlib.h>

static inline void *or_abort(void *allocated)
{
    if (!allocated)
        abort();
    return allocated;
}

#endif
