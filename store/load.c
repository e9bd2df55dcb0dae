#include "store/load.h"

#include "store/window.h"

#include <errno.h>
#include <limits.h>

static int link_chunk(void *context, uint64_t number, const struct chunk *chunk)
{
    return log_link_chunk(context, number, chunk) ? 0 : ENOMEM;
}

static bool still_counts(const struct store *store, const struct chunk *chunk,
                         const struct record *record)
{
    if (record_covers(record))
        return age_of(store, record_time(chunk, record)) < store->limits.longest_window_ms;
    return remaining_of(store, chunk, record) > 0;
}

static void index_chunk(struct store *store, uint32_t handle)
{
    const struct log *log = &store->log;
    const struct log_link *link = log_at(log, handle);
    window_prefetch_chunk(store, link);
    for (uint32_t slot = handle == log->head ? log->head_slot : 0; slot < link->count; slot++) {
        const struct record *record = &link->chunk->records[slot];
        if (!still_counts(store, link->chunk, record))
            continue;
        struct index_hash hash = index_hash(&store->index, record->key);
        window_enter(store, log_position(log, handle, slot), hash,
                     window_lookup(store, record->key, hash));
    }
}

static void index_log(struct store *store)
{
    const struct log *log = &store->log;
    uint64_t records = (uint64_t)log->length * log->chunk_capacity;
    index_reset(&store->index, lesser(records, store->limits.max_ids));
    for (uint32_t handle = log->head; handle != LOG_NONE; handle = log_at(log, handle)->next)
        index_chunk(store, handle);
}

static int read_file(struct store *store)
{
    struct log *log = &store->log;
    struct file_state state;
    int error = file_read_state(&store->file, &state);
    if (error)
        return error == MDB_NOTFOUND ? 0 : error;
    if ((error = file_read_chunks(&store->file, state.head_number, link_chunk, log)))
        return error;
    if (log->length == 0)
        return 0;

    const struct log_link *head = log_at(log, log->head);
    if (head->number == state.head_number)
        log->head_slot = (uint32_t)lesser(state.head_slot, head->count);
    const struct chunk *tail = log_at(log, log->tail)->chunk;
    bool ages_known = clock_resume(&store->clock, &state.clock,
                                   record_time(tail, &tail->records[tail->count - 1]));
    store->now_ms = store->clock.log_ms;
    log_resume_tail(log);
    if (ages_known)
        index_log(store);
    else
        store_notify(store, STORE_WARNING,
                     "the clock is behind the last write to the store in %s, so the ages of its "
                     "ids are unknown and they are forgotten",
                     store->folder.path);
    window_trim(store, UINT_MAX);
    return 0;
}

static void set_aside(struct store *store)
{
    window_clear(store);
    file_close(&store->file);
    folder_set_aside(&store->folder);
    store->set_aside++;
    store_notify(store, STORE_ERROR,
                 "the store in %s is damaged. It was set aside as " FOLDER_DAMAGED
                 ", and the window starts empty",
                 store->folder.path);
}

int load_store(struct store *store)
{
    int error = file_inspect(&store->folder);
    if (!error && !(error = file_open(&store->file, &store->folder)))
        error = read_file(store);
    if (error == MDB_VERSION_MISMATCH || (error > 0 && error != ENOENT))
        return error;
    if (error < 0)
        set_aside(store);
    if (folder_discard_behind(&store->folder))
        store_notify(store, STORE_WARNING,
                     "the last run could not write its newest ids to the store in %s, so the older "
                     "ones were discarded too, and the window starts empty",
                     store->folder.path);
    if (store->log.length > 0)
        return 0;
    return log_start_chunk(&store->log, store->file.last_number + FILE_FIRST_CHUNK) ? 0 : ENOMEM;
}
