#include "store/clock.h"

#include <stdio.h>
#include <string.h>

/* A smaller difference may be only a delay between the readings of the two clocks. */
enum {
    SMALLEST_STEP_MS = 1000
};

struct clock_anchor clock_start(struct store_time now)
{
    struct clock_anchor anchor = {.wall_ms = now.wall_ms, .steady_ms = now.steady_ms};
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file)
        return anchor;
    if (!fgets(anchor.boot_id, sizeof anchor.boot_id, file))
        anchor.boot_id[0] = '\0';
    (void)fclose(file);
    return anchor;
}

bool clock_resume(struct clock_anchor *anchor, const struct clock_anchor *saved,
                  uint64_t newest_record_ms)
{
    int64_t passed = (int64_t)(anchor->wall_ms - saved->wall_ms);
    int64_t steady_passed = (int64_t)(anchor->steady_ms - saved->steady_ms);
    bool same_boot =
        anchor->boot_id[0] && memcmp(anchor->boot_id, saved->boot_id, sizeof saved->boot_id) == 0;
    if (same_boot && steady_passed >= 0 && steady_passed > passed)
        passed = steady_passed;

    bool known = passed >= 0 && saved->log_ms + (uint64_t)passed >= newest_record_ms;
    anchor->log_ms = known ? saved->log_ms + (uint64_t)passed : newest_record_ms;
    return known;
}

void clock_follow(struct clock_anchor *anchor, struct store_time now)
{
    int64_t step = (int64_t)((now.wall_ms - anchor->wall_ms) - (now.steady_ms - anchor->steady_ms));
    if (step > -SMALLEST_STEP_MS && step < SMALLEST_STEP_MS)
        return;
    /* A step forward may be real time that a paused virtual machine did not see. */
    anchor->log_ms = clock_read(anchor, now) + (step > 0 ? (uint64_t)step : 0);
    anchor->wall_ms = now.wall_ms;
    anchor->steady_ms = now.steady_ms;
}
