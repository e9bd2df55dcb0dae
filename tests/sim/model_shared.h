/* store/shared.h in memory: one server with leases, and each replica's pipeline to it. Both are
 * ready when zeroed, once the pipeline names its server. */
#ifndef TESTS_SIM_MODEL_SHARED_H
#define TESTS_SIM_MODEL_SHARED_H

#include "store/shared.h"

#include <stddef.h>

#define SHARED_TIMEOUT_MS 250
#define SHARED_LEASE_MS 4000

struct shared_server {
    uint64_t now_ms; /* the owner moves it forward */
    struct shared_entry *entries;
};

struct shared_store {
    struct shared_server *server;
    bool down;
    struct shared_command *oldest; /* not yet answered */
    struct shared_command *newest;
    unsigned claims_held;
};

/* The server runs this replica's next command. False if there is none. */
bool model_shared_run_next(struct shared_store *shared);

/* Finishes commands up to the next question, and gives its answer. False if there is none. */
bool model_shared_next_answer(struct shared_store *shared, struct shared_answer *answer);

/* When the oldest command times out, or UINT64_MAX. */
uint64_t model_shared_deadline(const struct shared_store *shared);

/* Commands not yet run are lost, and every open question is answered SHARED_UNAVAILABLE. It is
 * back when `down` is cleared. */
void model_shared_go_down(struct shared_store *shared);

#endif
