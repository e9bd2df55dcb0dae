/* store/store.h as a list in memory. It is ready when zeroed. */
#ifndef TESTS_SIM_MODEL_STORE_H
#define TESTS_SIM_MODEL_STORE_H

#include "store/store.h"

#include <stddef.h>

#define MODEL_STORE_RECORDS 1024

struct model_record {
    struct store_key key;
    enum store_kind kind;
    uint64_t put_ms;
    uint64_t lifetime_ms;
    uint64_t detail;
};

struct store {
    uint64_t now_ms;            /* the owner moves it forward */
    uint64_t longest_window_ms; /* 0 for no limit */
    size_t oldest;
    size_t committed;
    size_t count;
    struct model_record *records; /* a ring, in the arena */
};

/* A full or failing store. */
void model_store_forget_oldest(struct store *store, size_t count);

/* The process died: what was not committed is gone. */
void model_store_crash(struct store *store);

#endif
