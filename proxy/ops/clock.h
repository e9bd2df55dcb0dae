/* Reading clocks, and time as libevent and the logs want it. */
#ifndef PROXY_OPS_CLOCK_H
#define PROXY_OPS_CLOCK_H

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

struct timestamp {
    char text[32];
};

static inline uint64_t clock_read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static inline struct timeval clock_interval(uint64_t ms)
{
    return (struct timeval){(time_t)(ms / 1000), (suseconds_t)(ms % 1000 * 1000)};
}

/* RFC 3339, in UTC. */
struct timestamp clock_timestamp(uint64_t wall_ms);

#endif
