#include "store/writer.h"

#include "store/window.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

enum {
    RETRY_MS = 1000,
    PROBATION_MS = 3000, /* long enough for a retry and its sync to fail again */
    MOST_SHED = 64,
    RECOVERY_CHUNKS = 128, /* the room that shows a disk to be no longer full */
    SLACK_CHUNKS = 512
};

static bool is_lack_of_room(int error)
{
    return error == ENOSPC || error == EDQUOT || error == EFBIG || error == MDB_MAP_FULL;
}

struct file_state writer_state(const struct store *store)
{
    return (struct file_state){.clock = store->clock,
                               .head_number = log_at(&store->log, store->log.head)->number,
                               .head_slot = store->log.head_slot};
}

/* The head is saved with every commit that follows a move. A record that it has passed is out of
 * the index, so a later put of that key does not know to cover it. */
static bool state_is_due(const struct store *store, const struct file_state *state)
{
    return memcmp(state, &store->saved, sizeof *state) != 0 ||
           store->file.purged_below < state->head_number;
}

int writer_write(struct store *store, const struct file_state *state, struct file_change *changes,
                 size_t count)
{
    int error = file_write(&store->file, state_is_due(store, state) ? state : NULL, changes, count);
    if (!error)
        store->saved = *state;
    return error;
}

static void discard_file(struct store *store)
{
    folder_discard(&store->folder);
    file_close(&store->file);
    store->saved = (struct file_state){0};
}

/* Forgets everything. It never reads the old file, which may be unreadable. */
static void start_over(struct store *store)
{
    window_clear(store);
    discard_file(store);
    bool started = log_start_chunk(&store->log, FILE_FIRST_CHUNK);
    assert(started); /* the first handles always have memory */
    store->cut_short = true;
    store->cut_ms = store->now_ms;
}

static void report(struct store *store, int error)
{
    store->write_errors++;
    store->failed_at_ms = store->now_ms;
    if (store->failing)
        return;
    store->failing = true;
    store_notify(store, STORE_ERROR,
                 "cannot write to the store in %s: %s. Messages still flow, but ids may be "
                 "forgotten early, oldest first, until it recovers",
                 store->folder.path, mdb_strerror(error));
}

void writer_fail(struct store *store, int error)
{
    report(store, error);
    store->retry_at_ms = store->now_ms + RETRY_MS;
    if (error < 0 && !is_lack_of_room(error)) /* LMDB's own codes */
        start_over(store);
}

static int create_file(struct store *store)
{
    int error = file_open(&store->file, &store->folder);
    if (error || (error = file_make_room(&store->file, store->log.buffered)))
        discard_file(store);
    return error;
}

static int write_buffers(struct store *store)
{
    struct log *log = &store->log;
    struct file_change changes[LOG_MOST_BUFFERS];
    size_t count = 0;
    for (uint32_t i = log->spent_buffers; i < log->buffered && log_buffer(log, i)->count > 0; i++)
        changes[count++] = (struct file_change){
            .number = log_at(log, log->buffered_handles[i])->number, .chunk = log_buffer(log, i)};

    struct file_state state = writer_state(store);
    int error = file_make_room(&store->file, count);
    if (error || (error = writer_write(store, &state, changes, count)))
        return error;

    for (uint32_t i = log->spent_buffers; i < log->buffered - 1; i++)
        log_at(log, log->buffered_handles[i])->chunk = changes[i - log->spent_buffers].stored;
    log_release_buffers(log, log->buffered - 1);
    store->unwritten = false;
    return folder_mark_behind(&store->folder, false) ? 0 : MDB_PANIC;
}

/* Deletes the oldest chunks, so that the newest can have their pages. */
static int shed(struct store *store)
{
    const struct log *log = &store->log;
    uint64_t wanted = log->buffered + lesser(log->length / 64 + 1, MOST_SHED);
    for (; wanted > 0 && log->head != log_first_buffered(log); wanted--)
        window_drop_chunk(store);
    struct file_state state = writer_state(store);
    /* Twice, as LMDB reuses a page only from the second transaction after it was freed. */
    int error = writer_write(store, &state, NULL, 0);
    return error ? error : writer_write(store, &state, NULL, 0);
}

static void flush(struct store *store)
{
    int error = store->inconsistent ? MDB_CORRUPTED : 0;
    if (!error && !store->file.env)
        error = create_file(store);
    if (!error)
        error = write_buffers(store);
    if (is_lack_of_room(error) && store->file.env) {
        report(store, error);
        if (!(error = shed(store)))
            error = write_buffers(store);
    }
    if (error)
        writer_fail(store, error);
}

void writer_flush(struct store *store)
{
    if (store->now_ms >= store->retry_at_ms)
        flush(store);
    if (store->unwritten && store->file.env)
        folder_mark_behind(&store->folder, true);
}

/* The file takes nothing and RAM is full. All that is in the file is older, so it goes first. */
static void free_buffers(struct store *store)
{
    struct log *log = &store->log;
    if (log->length > log->buffer_capacity * 2) {
        start_over(store); /* far quicker than taking a large file's records out one by one */
        return;
    }
    while (log->spent_buffers < log->buffer_capacity / 4)
        window_drop_chunk(store);
    log_release_buffers(log, log->spent_buffers);
    if (store->file.env)
        discard_file(store);
}

void writer_next_chunk(struct store *store)
{
    struct log *log = &store->log;
    if (log->buffered == log->buffer_capacity)
        store->retry_at_ms = 0;
    if (log->buffered >= log->buffer_capacity / 4)
        writer_flush(store);
    if (log->buffered == log->buffer_capacity)
        free_buffers(store);

    /* Replaced records take disk until they are swept. This bounds them if upkeep falls behind. */
    if (log->length > 2 * (store->limits.max_ids / log->chunk_capacity) + SLACK_CHUNKS)
        window_evict_chunk(store);
    if (store->inconsistent)
        writer_fail(store, MDB_CORRUPTED);
    while (log_at(log, log->tail)->count > 0 &&
           !log_start_chunk(log, log_at(log, log->tail)->number + 1))
        window_evict_chunk(store);
}

static void try_recovery(struct store *store)
{
    if (store->now_ms < store->failed_at_ms + PROBATION_MS || !store->file.env || store->unwritten)
        return;
    /* Room in the file proves nothing, since shedding made it. The file must be able to grow. */
    if (file_grow(&store->file, RECOVERY_CHUNKS) != 0)
        return;
    store->failing = false;
    store_notify(store, STORE_INFO, "the store in %s is writable again", store->folder.path);
}

bool writer_maintain(struct store *store)
{
    int sync_error = store->file.env ? store->file.syncer.error : 0;
    if (sync_error) {
        /* The kernel may now drop the pages that it failed to write, so the file is unsafe. */
        writer_fail(store, sync_error);
        start_over(store);
    }
    if (store->inconsistent)
        writer_fail(store, MDB_CORRUPTED);
    if (store->now_ms < store->retry_at_ms)
        return false;

    struct file_state state = writer_state(store);
    if (store->unwritten || state_is_due(store, &state))
        flush(store);
    if (store->failing)
        try_recovery(store);
    return store->now_ms >= store->retry_at_ms &&
           store->file.purged_below < store->saved.head_number;
}
