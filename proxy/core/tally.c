#include "proxy/core/tally.h"

const char *const reason_names[REASONS] = {
    "first", "no_id", "republish", "unsure", "observed", "bypass", "off", "too_large",
};

const char *const fault_names[FAULTS] = {
    "protocol",          "malformed",     "frame_too_large", "table_too_deep",
    "handshake_timeout", "login_refused", "held_limit",      "missed_heartbeats",
};

const uint64_t tally_age_bounds_ms[TALLY_AGE_BUCKETS] = {
    10,     100,    1000,   5000,    10000,   30000,    60000,
    120000, 300000, 600000, 1800000, 3600000, 21600000, 86400000,
};

void tally_count_age(struct tally *tally, uint64_t age_ms)
{
    size_t bucket = 0;
    while (bucket < TALLY_AGE_BUCKETS && age_ms > tally_age_bounds_ms[bucket])
        bucket++;
    tally->ages[bucket]++;
    tally->age_sum_ms += age_ms;
}
