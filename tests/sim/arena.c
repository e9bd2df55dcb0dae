#include "tests/sim/arena.h"

#include "tests/sim/report.h"

#include <stdalign.h>
#include <string.h>

static alignas(max_align_t) unsigned char arena[(size_t)512 << 20];
static size_t used;

void *arena_take(size_t size)
{
    size_t rounded = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    REQUIRE(rounded <= sizeof arena - used, "the models ran out of memory");
    void *block = memset(arena + used, 0, size);
    used += rounded;
    return block;
}

void arena_reset(void)
{
    used = 0;
}
