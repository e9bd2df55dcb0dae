/* Opening, closing, the clock and upkeep. */
#include "store/load.h"
#include "store/sweep.h"
#include "store/window.h"
#include "store/writer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TRIM_BUDGET = 8192,
    BUSY_INTERVAL_MS = 100,
    IDLE_INTERVAL_MS = 1000
};

void store_notify(const struct store *store, enum store_severity severity, const char *format, ...)
{
    if (!store->notice)
        return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    store->notice(store->context, severity, text);
}

static void release(struct store *store)
{
    file_close(&store->file);
    log_free(&store->log);
    index_free(&store->index);
    folder_close(&store->folder);
    free(store);
}

static const char *explain(int error)
{
    if (error == EWOULDBLOCK)
        return "it is in use by another amqp-dedup process. Give each process its own --store";
    if (error == MDB_VERSION_MISMATCH)
        return "it has a newer format than this version of amqp-dedup reads, and was left "
               "untouched. Upgrade amqp-dedup, or remove the folder to start with an empty window";
    return mdb_strerror(error);
}

static int start(struct store *store, const struct store_options *options, struct store_time now)
{
    store->notice = options->notice;
    store->context = options->context;
    store->clock = clock_start(now);
    store_set_limits(store, options->limits);
    int error = folder_open(&store->folder, options->directory);
    if (error)
        return error;
    if (!index_init(&store->index) || !log_init(&store->log))
        return ENOMEM;
    if ((error = load_store(store)))
        return error;
    writer_maintain(store);
    return 0;
}

struct store *store_open(const struct store_options *options, struct store_time now, char *error,
                         size_t error_size)
{
    struct store *store = calloc(1, sizeof *store);
    int code = store ? start(store, options, now) : ENOMEM;
    if (!code)
        return store;
    (void)snprintf(error, error_size, "cannot open the store in %s: %s", options->directory,
                   explain(code));
    if (store)
        release(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    store->retry_at_ms = 0;
    writer_maintain(store);
    store_commit(store);
    release(store);
}

void store_set_time(struct store *store, struct store_time now)
{
    clock_follow(&store->clock, now);
    uint64_t now_ms = clock_read(&store->clock, now);
    if ((int64_t)(now_ms - store->now_ms) > 0)
        store->now_ms = now_ms;
}

void store_set_limits(struct store *store, struct store_limits limits)
{
    store->limits = limits;
    store->limits.max_ids = limits.max_ids == 0 ? 1 : lesser(limits.max_ids, STORE_MOST_IDS);
}

static uint64_t effective_window(const struct store *store)
{
    uint64_t window = store->limits.longest_window_ms;
    return store->cut_short ? lesser(window, age_of(store, store->cut_ms)) : window;
}

static void notice_whole_window(struct store *store)
{
    if (effective_window(store) < store->limits.longest_window_ms)
        return;
    if (store->over_limit)
        store_notify(store, STORE_INFO, "the whole window fits within --max-ids again");
    store->over_limit = store->cut_short = false;
}

uint64_t store_maintain(struct store *store)
{
    bool trimmed = window_trim(store, TRIM_BUDGET);
    bool more = writer_maintain(store);
    more |= sweep_step(store);
    more |= index_shrink(&store->index);
    notice_whole_window(store);
    if (more || !trimmed)
        return 0;
    bool busy = store->busy;
    store->busy = false;
    return busy ? BUSY_INTERVAL_MS : IDLE_INTERVAL_MS;
}

struct store_stats store_stats(const struct store *store)
{
    return (struct store_stats){
        .ids = store->index.count - store->forgotten,
        .max_ids = store->limits.max_ids,
        .file_bytes = store->file.bytes,
        .index_bytes = index_bytes(&store->index) + store->log.handles * sizeof(struct log_link),
        .effective_window_ms = effective_window(store),
        .evicted = store->evicted,
        .write_errors = store->write_errors,
        .set_aside = store->set_aside,
        .failing = store->failing,
    };
}
