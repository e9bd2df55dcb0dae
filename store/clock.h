/* Log time: milliseconds that never go back and never run slower than real time. */
#ifndef STORE_CLOCK_H
#define STORE_CLOCK_H

#include "store/local.h"

/* One moment on all three clocks. Saved with the log, it carries log time across a restart. */
struct clock_anchor {
    uint64_t log_ms;
    uint64_t wall_ms;
    uint64_t steady_ms;
    char boot_id[40]; /* empty if unknown */
};

struct clock_anchor clock_start(struct store_time now);

/* Continues the log time of an earlier run. False if the time since then cannot be told. */
bool clock_resume(struct clock_anchor *anchor, const struct clock_anchor *saved,
                  uint64_t newest_record_ms);

/* Moves the anchor if the wall clock has stepped. */
void clock_follow(struct clock_anchor *anchor, struct store_time now);

static inline uint64_t clock_read(const struct clock_anchor *anchor, struct store_time now)
{
    return anchor->log_ms + (now.steady_ms - anchor->steady_ms);
}

#endif
