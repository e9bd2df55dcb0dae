/* One channel's unanswered publishes or deliveries. Each must be acked exactly once. */
#ifndef TESTS_BENCH_LOAD_TAGS_H
#define TESTS_BENCH_LOAD_TAGS_H

#include "tests/bench/load/link.h"

enum {
    TAGS_SPAN = 4096
};

struct tags {
    uint64_t issued;
    uint64_t settled; /* every tag up to this one is answered */
    bool open[TAGS_SPAN];
};

static inline bool tags_have_room(const struct tags *tags)
{
    return tags->issued - tags->settled < TAGS_SPAN;
}

static inline uint64_t tags_issue(struct tags *tags)
{
    tags->open[++tags->issued % TAGS_SPAN] = true;
    return tags->issued;
}

/* Returns how many tags a basic.ack answers. */
uint64_t tags_settle(struct tags *tags, const struct frame *ack);

#endif
