/* What arrived: how many whole messages, and how many different ones. */
#ifndef TESTS_BENCH_LOAD_CENSUS_H
#define TESTS_BENCH_LOAD_CENSUS_H

#include "tests/bench/load/link.h"

struct census {
    uint64_t arrived, distinct;
    uint8_t *seen; /* a bit for each value of a message number's low 32 bits */
};

/* The message that is arriving on one channel. */
struct arrival {
    uint64_t size, left;
};

void census_open(struct census *census);
void census_close(struct census *census);

/* Takes a header or body frame. True if it completes a message. */
bool census_take(struct census *census, struct arrival *arrival, const struct frame *frame);

void census_report(const struct census *census);

#endif
