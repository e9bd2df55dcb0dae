/* Which of the log's records count: entering them in the index, and taking them out. */
#ifndef STORE_WINDOW_H
#define STORE_WINDOW_H

#include "store/state.h"

/* The index's entry for the key, expired or not. NULL if there is none. */
static inline uint32_t *window_lookup(const struct store *store, struct store_key key,
                                      struct index_hash hash)
{
    struct index_probe probe = index_probe(&store->index, hash);
    for (uint32_t *position; (position = index_next(&probe));)
        if (store_key_equal(log_record(&store->log, *position)->key, key))
            return position;
    return NULL;
}

/* Enters the log's newest record, in place of `earlier` if that is not NULL. Keeps to max_ids. */
void window_enter(struct store *store, uint32_t position, struct index_hash hash,
                  uint32_t *earlier);

/* Takes a record out. False if it was out already. */
bool window_remove(struct store *store, uint32_t position);

void window_prefetch_chunk(const struct store *store, const struct log_link *link);

/* Gives up the oldest chunk, which is not the tail. Returns how many live records it had. */
uint64_t window_drop_chunk(struct store *store);

/* The same, in the name of max_ids. */
void window_evict_chunk(struct store *store);

/* Removes what is expired or over max_ids from the head. False if the budget ran out first. */
bool window_trim(struct store *store, unsigned budget);

/* Empties the index and the log. */
void window_clear(struct store *store);

#endif
