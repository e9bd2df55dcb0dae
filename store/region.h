/* An array that grows in place: its addresses are reserved once, and memory follows use. */
#ifndef STORE_REGION_H
#define STORE_REGION_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

struct region {
    char *base;
    size_t usable;
    size_t reserved;
    pthread_t warmer;
    bool warming;
    size_t warm_from;
    size_t warm_to;
};

/* The size of a reservation, scaled down to fit under `ulimit -v`. */
size_t region_budget(size_t wanted);

bool region_reserve(struct region *region, size_t bytes);
void region_release(struct region *region);

/* For all but the start, so that a small array costs no huge page. */
void region_use_huge_pages(const struct region *region);

/* Makes the first `bytes` usable. False if there is no room. */
bool region_grow(struct region *region, size_t bytes);

/* Grows the region, and has another thread fault the new part in. A huge page can take the kernel
 * or the hypervisor many milliseconds to find and clear. */
void region_grow_ahead(struct region *region, size_t bytes);

/* Gives back the memory past the first `bytes`, as far as whole huge pages allow. */
void region_shrink(struct region *region, size_t bytes);

#endif
