#include "tests/sim/model_store.h"

#include "tests/sim/arena.h"
#include "tests/sim/report.h"

static struct model_record *record_at(const struct store *store, size_t position)
{
    return &store->records[position % MODEL_STORE_RECORDS];
}

static uint64_t lifetime_of(const struct store *store, const struct model_record *record)
{
    uint64_t most_ms = store->longest_window_ms;
    return most_ms != 0 && most_ms < record->lifetime_ms ? most_ms : record->lifetime_ms;
}

static bool is_live(const struct store *store, const struct model_record *record)
{
    return store->now_ms - record->put_ms < lifetime_of(store, record);
}

void store_prefetch(const struct store *store, struct store_key key)
{
    (void)store;
    (void)key;
}

bool store_find(struct store *store, struct store_key key, struct store_record *record)
{
    for (size_t position = store->count; position > store->oldest; position--) {
        const struct model_record *found = record_at(store, position - 1);
        if (!store_key_equal(found->key, key))
            continue;
        if (!is_live(store, found))
            return false;
        uint64_t age_ms = store->now_ms - found->put_ms;
        *record = (struct store_record){age_ms, lifetime_of(store, found) - age_ms, found->detail};
        return true;
    }
    return false;
}

void store_put(struct store *store, enum store_kind kind, struct store_key key,
               uint64_t lifetime_ms, uint64_t detail)
{
    TRACE("      store: put kind %d, key %04x, for %llu ms", kind, (uint16_t)key.words[0],
          (unsigned long long)lifetime_ms);
    if (!store->records)
        store->records = arena_take(MODEL_STORE_RECORDS * sizeof *store->records);
    if (store->count - store->oldest == MODEL_STORE_RECORDS)
        store->oldest++;
    *record_at(store, store->count++) =
        (struct model_record){key, kind, store->now_ms, lifetime_ms, detail & STORE_DETAIL_MASK};
}

bool store_may_hold(const struct store *store, enum store_kind kind)
{
    for (size_t position = store->count; position > store->oldest; position--) {
        const struct model_record *record = record_at(store, position - 1);
        if (record->kind == kind && is_live(store, record))
            return true;
    }
    return false;
}

void store_commit(struct store *store)
{
    store->committed = store->count;
}

void model_store_forget_oldest(struct store *store, size_t count)
{
    store->oldest = count < store->count - store->oldest ? store->oldest + count : store->count;
}

void model_store_crash(struct store *store)
{
    store->count = store->committed;
    if (store->oldest > store->count)
        store->oldest = store->count;
}
