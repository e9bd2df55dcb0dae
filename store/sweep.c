#include "store/sweep.h"

#include "store/verify.h"
#include "store/window.h"
#include "store/writer.h"

#include <errno.h>
#include <stdlib.h>

enum {
    STEP_BUDGET = 8192, /* records and links looked at */
    LONGEST_RUN = 64,
    LEAST_SAVING = 10, /* a run is packed if that frees one chunk in this many */
    LEAST_REST_MS = 250,
    IDS_PER_REST_MS = 5000 /* a pass may read every record, so a large store rests longer */
};

/* Consecutive chunks that are in the file. */
struct run {
    uint32_t handles[LONGEST_RUN];
    uint32_t length;
};

/* A run's surviving records, packed into fewer chunks. */
struct packing {
    struct file_change changes[LONGEST_RUN];
    uint32_t length;
    char *chunks;
    uint32_t *old_positions;
};

/* Takes the chunk's expired records out of the index. Those below `due_ms` went earlier. */
static void reap_expired(struct store *store, uint32_t handle)
{
    struct log_link *link = log_at(&store->log, handle);
    uint16_t expired[LMDB_LARGEST_PAGE / sizeof(struct record)];
    size_t count = 0;
    uint64_t next_due_ms = UINT64_MAX;
    for (uint16_t slot = 0; slot < link->count; slot++) {
        const struct record *record = &link->chunk->records[slot];
        uint64_t expiry = record_expiry(link->chunk, record);
        if (record_covers(record) || expiry < link->due_ms)
            continue;
        if (has_come(store, expiry)) {
            store_prefetch(store, record->key);
            expired[count++] = slot;
        } else {
            next_due_ms = lesser(next_due_ms, expiry);
        }
    }
    link->due_ms = next_due_ms;
    for (size_t i = 0; i < count; i++)
        window_remove(store, log_position(&store->log, handle, expired[i]));
}

/* Returns the work done. */
static unsigned reap(struct store *store, uint32_t handle)
{
    const struct log_link *link = log_at(&store->log, handle);
    bool due = link->indexed > 0 && has_come(store, link->due_ms);
    if (due)
        reap_expired(store, handle);
    if (link->indexed > 0)
        store->sweep.due_ms = lesser(store->sweep.due_ms, link->due_ms);
    return due ? link->count : 1;
}

static bool is_worth_packing(uint64_t before, uint64_t after)
{
    return after < before && (before - after) * LEAST_SAVING >= before;
}

static uint64_t chunks_needed(const struct log *log, const struct run *run)
{
    uint64_t records = 0;
    for (uint32_t i = 0; i < run->length; i++)
        records += log_at(log, run->handles[i])->indexed;
    return (records + log->chunk_capacity - 1) / log->chunk_capacity;
}

static struct chunk *chunk_for(const struct log *log, struct packing *packing, uint64_t time_ms)
{
    struct chunk *chunk = packing->length ? packing->changes[packing->length - 1].chunk : NULL;
    if (chunk && chunk_takes(chunk, log->chunk_capacity, time_ms))
        return chunk;
    chunk = (struct chunk *)(packing->chunks + packing->length * log->chunk_bytes);
    packing->changes[packing->length++].chunk = chunk;
    return chunk;
}

/* False if the file no longer holds what was indexed. */
static bool gather(const struct store *store, const struct run *run, struct packing *packing)
{
    const struct log *log = &store->log;
    uint32_t *old_position = packing->old_positions;
    for (uint32_t i = 0; i < run->length; i++) {
        const struct log_link *link = log_at(log, run->handles[i]);
        packing->changes[i].number = link->number;
        if (link->indexed == 0)
            continue;
        if (!chunk_is_sound(link->chunk, log->chunk_bytes, link->number))
            return false; /* or the damage would get a fresh checksum */
        window_prefetch_chunk(store, link);
        for (uint32_t slot = 0; slot < link->count; slot++) {
            const struct record *record = &link->chunk->records[slot];
            uint32_t position = log_position(log, run->handles[i], slot);
            struct index_probe probe;
            if (!index_seek(&store->index, index_hash(&store->index, record->key), position,
                            &probe))
                continue;
            uint64_t time_ms = record_time(link->chunk, record);
            chunk_add(chunk_for(log, packing, time_ms), record, time_ms);
            *old_position++ = position;
        }
    }
    return true;
}

/* The packed chunks take over the run's first handles and numbers. */
static void adopt(struct store *store, const struct run *run, const struct packing *packing)
{
    struct log *log = &store->log;
    const uint32_t *old_position = packing->old_positions;
    for (uint32_t i = 0; i < packing->length; i++) {
        const struct chunk *chunk = packing->changes[i].chunk;
        struct log_link *link = log_at(log, run->handles[i]);
        link->chunk = packing->changes[i].stored;
        link->count = link->indexed = (uint16_t)chunk->count;
        link->due_ms = UINT64_MAX;
        for (uint32_t slot = 0; slot < chunk->count; slot++) {
            const struct record *record = &chunk->records[slot];
            struct index_probe probe;
            if (index_seek(&store->index, index_hash(&store->index, record->key), *old_position++,
                           &probe))
                probe.bucket->positions[probe.slot] = log_position(log, run->handles[i], slot);
            if (!record_covers(record))
                link->due_ms = lesser(link->due_ms, record_expiry(chunk, record));
        }
        store->sweep.previous = run->handles[i];
    }
    if (run->handles[0] == log->head)
        log->head_slot = 0;
    for (uint32_t i = packing->length; i < run->length; i++)
        log_unlink(log, store->sweep.previous);
}

static int rewrite(struct store *store, const struct run *run, struct packing *packing)
{
    if (!gather(store, run, packing))
        return MDB_CORRUPTED;
    if (!is_worth_packing(run->length, packing->length) ||
        file_make_room(&store->file, packing->length) != 0) {
        store->sweep.previous = run->handles[run->length - 1];
        return 0;
    }
    struct file_state state = writer_state(store);
    if (run->handles[0] == store->log.head)
        state.head_slot = 0;
    int error = writer_write(store, &state, packing->changes, run->length);
    if (!error)
        adopt(store, run, packing);
    return error;
}

static void pack(struct store *store, const struct run *run)
{
    const struct log *log = &store->log;
    struct packing packing = {
        .chunks = calloc(run->length, log->chunk_bytes),
        .old_positions = calloc((size_t)run->length * log->chunk_capacity, sizeof(uint32_t))};
    int error = packing.chunks && packing.old_positions ? rewrite(store, run, &packing) : ENOMEM;
    free(packing.chunks);
    free(packing.old_positions);
    if (error)
        writer_fail(store, error);
}

static uint32_t next_handle(const struct store *store)
{
    uint32_t previous = store->sweep.previous;
    return previous == LOG_NONE ? store->log.head : log_at(&store->log, previous)->next;
}

static bool is_full(const struct log *log, uint32_t handle)
{
    return log_at(log, handle)->indexed == log->chunk_capacity;
}

/* Passes one full chunk, or a run that starts and ends with chunks that are not full. */
static unsigned pass_run(struct store *store)
{
    const struct log *log = &store->log;
    struct run run = {.length = 0};
    unsigned work = 0;
    uint32_t handle = next_handle(store);
    do {
        work += reap(store, handle);
        run.handles[run.length++] = handle;
        handle = log_at(log, handle)->next;
    } while (!is_full(log, run.handles[0]) && run.length < LONGEST_RUN &&
             handle != log_first_buffered(log));
    while (run.length > 1 && is_full(log, run.handles[run.length - 1]))
        run.length--;

    /* A record may leave the file only once the record that replaced it is there. */
    bool may_write = !store->unwritten && store->now_ms >= store->retry_at_ms;
    if (may_write && is_worth_packing(run.length, chunks_needed(log, &run))) {
        pack(store, &run);
        return work + run.length * log->chunk_capacity;
    }
    store->sweep.previous = run.handles[run.length - 1];
    return work;
}

bool sweep_step(struct store *store)
{
    struct sweep *sweep = &store->sweep;
    const struct log *log = &store->log;
    if (!sweep->running) {
        if (!has_come(store, sweep->due_ms) || store->now_ms < sweep->rest_until_ms)
            return false;
        *sweep = (struct sweep){.running = true, .due_ms = UINT64_MAX};
    }
    for (unsigned work = 0; next_handle(store) != log_first_buffered(log); work += pass_run(store))
        if (work >= STEP_BUDGET)
            return true;

    for (uint32_t i = log->spent_buffers; i < log->buffered; i++)
        reap(store, log->buffered_handles[i]);
    sweep->running = false;
    sweep->previous = LOG_NONE;
    sweep->rest_until_ms = store->now_ms + LEAST_REST_MS + store->index.count / IDS_PER_REST_MS;
    return false;
}
