#include "store/window.h"

#include <inttypes.h>
#include <string.h>

enum {
    PREFETCH_AHEAD = 12
};

static void count_out(struct store *store, uint32_t position)
{
    const struct record *record = log_record(&store->log, position);
    log_link_of(&store->log, position)->indexed--;
    store->indexed_by_kind[record_kind(record)]--;
    store->forgotten -= record_lifetime(record) == 0;
}

static void count_in(struct store *store, uint32_t position)
{
    const struct record *record = log_record(&store->log, position);
    struct log_link *link = log_link_of(&store->log, position);
    link->indexed++;
    store->indexed_by_kind[record_kind(record)]++;
    store->forgotten += record_lifetime(record) == 0;
    if (record_covers(record))
        return;
    link->due_ms = lesser(link->due_ms, record_expiry(link->chunk, record));
    store->sweep.due_ms = lesser(store->sweep.due_ms, link->due_ms);
}

bool window_remove(struct store *store, uint32_t position)
{
    struct index_probe probe;
    struct index_hash hash = index_hash(&store->index, log_record(&store->log, position)->key);
    if (!index_seek(&store->index, hash, position, &probe))
        return false;
    index_remove(&store->index, &probe);
    count_out(store, position);
    return true;
}

static void prefetch_slot(const struct store *store, const struct log_link *link, uint32_t slot)
{
    if (slot < link->count)
        index_prefetch(&store->index, index_hash(&store->index, link->chunk->records[slot].key));
}

void window_prefetch_chunk(const struct store *store, const struct log_link *link)
{
    for (uint32_t slot = 0; slot < link->count; slot++)
        prefetch_slot(store, link, slot);
}

static bool head_is_spent(const struct log *log)
{
    const struct log_link *head = log_at(log, log->head);
    return head->indexed == 0 || log->head_slot == head->count;
}

/* False if the head is the tail, which stays. */
static bool pass_spent_head(struct store *store)
{
    struct log *log = &store->log;
    const struct log_link *head = log_at(log, log->head);
    store->inconsistent |= head->indexed > 0;
    if (log->head == log->tail) {
        log->head_slot = head->count;
        return false;
    }
    if (store->sweep.previous == log->head)
        store->sweep.previous = LOG_NONE;
    log_unlink(log, LOG_NONE);
    return true;
}

/* Removes the record at the head. True if it could still be found. */
static bool pass_head_record(struct store *store)
{
    struct log *log = &store->log;
    const struct log_link *head = log_at(log, log->head);
    uint32_t slot = log->head_slot++;
    uint32_t ahead = slot + PREFETCH_AHEAD;
    if (ahead < head->count)
        prefetch_slot(store, head, ahead);
    else if (head->next != LOG_NONE)
        prefetch_slot(store, log_at(log, head->next), ahead - head->count);

    const struct record *record = &head->chunk->records[slot];
    if (!window_remove(store, log_position(log, log->head, slot)) ||
        remaining_of(store, head->chunk, record) == 0)
        return false;
    store->cut_short = true;
    store->cut_ms = record_time(head->chunk, record);
    return true;
}

static void count_evicted(struct store *store, uint64_t count)
{
    store->evicted += count;
    if (count == 0 || store->over_limit)
        return;
    store->over_limit = true;
    store_notify(store, STORE_WARNING,
                 "the store has reached --max-ids (%" PRIu64 "), so the oldest ids are forgotten "
                 "early: the effective window is %.1fs. Raise --max-ids or shorten --window",
                 store->limits.max_ids, (double)age_of(store, store->cut_ms) / 1000);
}

uint64_t window_drop_chunk(struct store *store)
{
    uint64_t live = 0;
    while (!head_is_spent(&store->log))
        live += pass_head_record(store);
    pass_spent_head(store);
    return live;
}

void window_evict_chunk(struct store *store)
{
    count_evicted(store, window_drop_chunk(store));
}

static void evict_one(struct store *store)
{
    for (uint64_t count = store->index.count; store->index.count == count;) {
        if (!head_is_spent(&store->log))
            count_evicted(store, pass_head_record(store));
        else if (!pass_spent_head(store))
            return;
    }
}

void window_enter(struct store *store, uint32_t position, struct index_hash hash, uint32_t *earlier)
{
    count_in(store, position);
    if (earlier) {
        count_out(store, *earlier);
        *earlier = position;
        store->sweep.due_ms = 0;
    } else {
        if (store->index.count >= store->limits.max_ids || !index_make_room(&store->index))
            evict_one(store);
        index_insert(&store->index, hash, position);
    }
}

static bool head_record_stays(const struct store *store)
{
    const struct log *log = &store->log;
    const struct chunk *chunk = log_at(log, log->head)->chunk;
    const struct record *record = &chunk->records[log->head_slot];
    struct index_probe probe;
    return store->index.count <= store->limits.max_ids && remaining_of(store, chunk, record) > 0 &&
           index_seek(&store->index, index_hash(&store->index, record->key),
                      log_position(log, log->head, log->head_slot), &probe);
}

bool window_trim(struct store *store, unsigned budget)
{
    for (; budget > 0; budget--) {
        if (head_is_spent(&store->log)) {
            if (!pass_spent_head(store))
                return true;
        } else if (head_record_stays(store)) {
            return true;
        } else {
            count_evicted(store, pass_head_record(store));
        }
    }
    return false;
}

void window_clear(struct store *store)
{
    index_reset(&store->index, 0);
    log_clear(&store->log);
    memset(store->indexed_by_kind, 0, sizeof store->indexed_by_kind);
    store->forgotten = 0;
    store->inconsistent = false;
    store->sweep = (struct sweep){0};
}
