#include "store/region.h"

#include "store/thread.h"

#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define HUGE_PAGE ((size_t)2 << 20)
#define ROOMY_ADDRESS_SPACE ((size_t)128 << 30)

static size_t whole_huge_pages(size_t bytes)
{
    return (bytes + HUGE_PAGE - 1) & ~(HUGE_PAGE - 1);
}

size_t region_budget(size_t wanted)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur >= ROOMY_ADDRESS_SPACE)
        return wanted;
    return whole_huge_pages(wanted / (ROOMY_ADDRESS_SPACE / limit.rlim_cur + 1));
}

bool region_reserve(struct region *region, size_t bytes)
{
    bytes = whole_huge_pages(bytes);
    char *start = mmap(NULL, bytes + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return false;
    size_t lead = whole_huge_pages((uintptr_t)start) - (uintptr_t)start;
    *region = (struct region){.base = start + lead, .reserved = bytes};
    if (lead > 0)
        munmap(start, lead);
    munmap(region->base + bytes, HUGE_PAGE - lead);
    madvise(region->base, bytes, MADV_NOHUGEPAGE);
    return true;
}

void region_use_huge_pages(const struct region *region)
{
    madvise(region->base + HUGE_PAGE, region->reserved - HUGE_PAGE, MADV_HUGEPAGE);
}

static void *warm(void *argument)
{
    const struct region *region = argument;
    /* A page at a time, as each call holds up the process's other changes to its memory map. */
    for (size_t offset = region->warm_from; offset < region->warm_to; offset += HUGE_PAGE)
        madvise(region->base + offset, HUGE_PAGE, MADV_POPULATE_WRITE);
    return NULL;
}

static void finish_warming(struct region *region)
{
    if (region->warming)
        pthread_join(region->warmer, NULL);
    region->warming = false;
}

void region_grow_ahead(struct region *region, size_t bytes)
{
    size_t before = region->usable;
    if (bytes <= before || !region_grow(region, bytes))
        return;
    finish_warming(region);
    region->warm_from = before;
    region->warm_to = region->usable;
    region->warming = thread_start(&region->warmer, warm, region) == 0;
}

void region_release(struct region *region)
{
    finish_warming(region);
    if (region->base)
        munmap(region->base, region->reserved);
    *region = (struct region){0};
}

bool region_grow(struct region *region, size_t bytes)
{
    if (bytes <= region->usable)
        return true;
    bytes = whole_huge_pages(bytes);
    if (bytes > region->reserved)
        return false;
    if (mprotect(region->base + region->usable, bytes - region->usable, PROT_READ | PROT_WRITE))
        return false;
    region->usable = bytes;
    return true;
}

void region_shrink(struct region *region, size_t bytes)
{
    bytes = whole_huge_pages(bytes);
    if (bytes >= region->usable)
        return;
    finish_warming(region);
    madvise(region->base + bytes, region->usable - bytes, MADV_DONTNEED);
    region->usable = bytes;
}
