/* Lookups and puts. */
#include "store/window.h"
#include "store/writer.h"

void store_prefetch(const struct store *store, struct store_key key)
{
    index_prefetch(&store->index, index_hash(&store->index, key));
}

bool store_find(struct store *store, struct store_key key, struct store_record *record)
{
    const uint32_t *position = window_lookup(store, key, index_hash(&store->index, key));
    if (!position)
        return false;
    const struct chunk *chunk = log_link_of(&store->log, *position)->chunk;
    const struct record *found = log_record(&store->log, *position);
    uint64_t remaining_ms = remaining_of(store, chunk, found);
    if (remaining_ms == 0)
        return false;
    *record = (struct store_record){.age_ms = age_of(store, record_time(chunk, found)),
                                    .remaining_ms = remaining_ms,
                                    .detail = found->body & STORE_DETAIL_MASK};
    return true;
}

static bool must_cover(const struct store *store, uint32_t position, const struct record *newer)
{
    const struct record *earlier = log_record(&store->log, position);
    return record_covers(earlier) ||
           record_expiry(log_link_of(&store->log, position)->chunk, earlier) >
               store->now_ms + record_lifetime(newer);
}

void store_put(struct store *store, enum store_kind kind, struct store_key key,
               uint64_t lifetime_ms, uint64_t detail)
{
    struct log *log = &store->log;
    if (!chunk_takes(log_buffer(log, log->buffered - 1), log->chunk_capacity, store->now_ms))
        writer_next_chunk(store);

    struct record record = record_make(kind, key, lifetime_ms, detail);
    struct index_hash hash = index_hash(&store->index, key);
    uint32_t *earlier = window_lookup(store, key, hash);
    if (earlier && must_cover(store, *earlier, &record))
        record.marks |= RECORD_COVERS;

    chunk_add(log_buffer(log, log->buffered - 1), &record, store->now_ms);
    uint32_t slot = log_at(log, log->tail)->count++;
    window_enter(store, log_position(log, log->tail, slot), hash, earlier);
    store->unwritten = true;
    store->busy = true;
}

bool store_may_hold(const struct store *store, enum store_kind kind)
{
    return store->indexed_by_kind[kind] > 0;
}

void store_commit(struct store *store)
{
    if (store->unwritten)
        writer_flush(store);
}

bool store_forget(struct store *store, struct store_key key)
{
    if (!store_find(store, key, &(struct store_record){0}))
        return false;
    store_put(store, STORE_PUBLISHED, key, 0, 0);
    store_commit(store);
    return true;
}
