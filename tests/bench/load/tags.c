#include "tests/bench/load/tags.h"

#include <inttypes.h>

uint64_t tags_settle(struct tags *tags, const struct frame *ack)
{
    uint64_t last = get_number(ack->payload, 8);
    bool multiple = ack->payload[8] & 1;
    if (last <= tags->settled || last > tags->issued || !tags->open[last % TAGS_SPAN])
        errx(1, "an ack for tag %" PRIu64 ", which is not outstanding", last);

    uint64_t count = 0;
    for (uint64_t tag = multiple ? tags->settled + 1 : last; tag <= last; tag++) {
        count += tags->open[tag % TAGS_SPAN];
        tags->open[tag % TAGS_SPAN] = false;
    }
    while (tags->settled < tags->issued && !tags->open[(tags->settled + 1) % TAGS_SPAN])
        tags->settled++;
    return count;
}
