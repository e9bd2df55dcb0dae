#include "tests/bench/load/census.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

static const size_t seen_size = (size_t)1 << 29;

void census_open(struct census *census)
{
    void *seen = mmap(NULL, seen_size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (seen == MAP_FAILED)
        err(1, "mmap");
    *census = (struct census){.seen = seen};
}

void census_close(struct census *census)
{
    munmap(census->seen, seen_size);
}

static void count_number(struct census *census, uint32_t number)
{
    uint8_t bit = (uint8_t)(1 << number % 8);
    census->distinct += !(census->seen[number / 8] & bit);
    census->seen[number / 8] |= bit;
}

bool census_take(struct census *census, struct arrival *arrival, const struct frame *frame)
{
    if (frame->type == AMQP_FRAME_HEADER) {
        if (arrival->left > 0)
            errx(1, "a body was cut short");
        arrival->size = arrival->left = get_number(frame->payload + 4, 8);
        return false;
    }
    if (frame->size == 0 || frame->size > arrival->left)
        errx(1, "a body frame that no header announced");
    if (arrival->left == arrival->size && frame->size >= 8)
        count_number(census, (uint32_t)get_number(frame->payload, 8));
    arrival->left -= frame->size;
    census->arrived += arrival->left == 0;
    return arrival->left == 0;
}

void census_report(const struct census *census)
{
    printf("{\"arrived\": %" PRIu64 ", \"distinct\": %" PRIu64 "}\n", census->arrived,
           census->distinct);
}
