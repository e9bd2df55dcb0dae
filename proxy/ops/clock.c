#include "proxy/ops/clock.h"

#include <stdio.h>

struct timestamp clock_timestamp(uint64_t wall_ms)
{
    struct timestamp stamp;
    time_t seconds = (time_t)(wall_ms / 1000);
    struct tm parts;
    size_t length = strftime(stamp.text, sizeof stamp.text, "%FT%T", gmtime_r(&seconds, &parts));
    snprintf(stamp.text + length, sizeof stamp.text - length, ".%03uZ", (unsigned)(wall_ms % 1000));
    return stamp;
}
