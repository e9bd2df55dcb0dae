/* The life of the local store: an LMDB log with an index in RAM. */
#ifndef STORE_LOCAL_H
#define STORE_LOCAL_H

#include "store/store.h"

#include <stddef.h>

enum store_severity {
    STORE_INFO,
    STORE_WARNING,
    STORE_ERROR
};

/* Called on the caller's thread, once for each change of state, with a whole sentence. */
typedef void store_notice_fn(void *context, enum store_severity severity, const char *text);

struct store_time {
    uint64_t wall_ms;   /* CLOCK_REALTIME: may step either way */
    uint64_t steady_ms; /* CLOCK_BOOTTIME */
};

#define STORE_MOST_IDS UINT64_C(1000000000)

struct store_limits {
    uint64_t max_ids;           /* from 1 to STORE_MOST_IDS */
    uint64_t longest_window_ms; /* no record outlives it, whatever lifetime it was given */
};

struct store_options {
    const char *directory; /* created if missing, mode 0700 */
    struct store_limits limits;
    store_notice_fn *notice;
    void *context;
};

struct store_stats {
    uint64_t ids;
    uint64_t max_ids;
    uint64_t file_bytes;
    uint64_t index_bytes;
    uint64_t effective_window_ms; /* below the longest window while max_ids cuts it short */
    uint64_t evicted;             /* records that max_ids removed early */
    uint64_t write_errors;
    uint64_t set_aside; /* damaged files moved out of the way */
    bool failing;
};

/* NULL, with the cause in `error`, if the folder is unusable, in use, or of a newer format. */
struct store *store_open(const struct store_options *options, struct store_time now, char *error,
                         size_t error_size);

/* Commits and syncs first. */
void store_close(struct store *store);

/* Call before each batch of lookups and puts. */
void store_set_time(struct store *store, struct store_time now);

void store_set_limits(struct store *store, struct store_limits limits);

/* One short step of expiry and other upkeep. Returns the milliseconds until the next is due. */
uint64_t store_maintain(struct store *store);

/* Removes a record for good. False if there was none. */
bool store_forget(struct store *store, struct store_key key);

struct store_stats store_stats(const struct store *store);

#endif
