/* What the parts of the local store share. */
#ifndef STORE_STATE_H
#define STORE_STATE_H

#include "store/file.h"
#include "store/index.h"
#include "store/log.h"

struct sweep {
    bool running;
    uint32_t previous; /* the last chunk passed */
    uint64_t due_ms;   /* when the next pass will have something to do */
    uint64_t rest_until_ms;
};

struct store {
    struct index index;
    uint64_t now_ms; /* log time */
    struct store_limits limits;
    uint64_t indexed_by_kind[STORE_KINDS];
    uint64_t forgotten; /* indexed records that only stand for a forgotten key */
    struct log log;
    struct sweep sweep;

    struct clock_anchor clock;
    struct folder folder;
    struct file file;
    struct file_state saved;
    bool unwritten;    /* there are puts that the file lacks */
    bool busy;         /* there were puts since the last upkeep */
    bool inconsistent; /* the log and the index disagree: the file changed under the process */
    bool failing;
    uint64_t retry_at_ms;
    uint64_t failed_at_ms;

    bool cut_short;  /* records were removed early, less than a window ago */
    uint64_t cut_ms; /* when the last of those was put */
    bool over_limit; /* the warning about max_ids stands */
    uint64_t evicted;
    uint64_t write_errors;
    uint64_t set_aside;

    store_notice_fn *notice;
    void *context;
};

__attribute__((format(printf, 3, 4))) void
store_notify(const struct store *store, enum store_severity severity, const char *format, ...);

static inline uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Times are whole milliseconds, so up to one more may really have passed. */
static inline uint64_t age_of(const struct store *store, uint64_t time_ms)
{
    return store->now_ms + 1 - time_ms;
}

static inline bool has_come(const struct store *store, uint64_t expiry_ms)
{
    return expiry_ms <= store->now_ms + 1;
}

/* Zero once the record's time is over. */
static inline uint64_t remaining_of(const struct store *store, const struct chunk *chunk,
                                    const struct record *record)
{
    uint64_t lifetime = lesser(record_lifetime(record), store->limits.longest_window_ms);
    return lifetime - lesser(lifetime, age_of(store, record_time(chunk, record)));
}

#endif
