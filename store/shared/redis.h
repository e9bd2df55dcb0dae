/* The life of the shared store, on Redis or Valkey. */
#ifndef STORE_SHARED_REDIS_H
#define STORE_SHARED_REDIS_H

#include "store/local.h"
#include "store/shared.h"

struct event_base;
struct evdns_base;

struct shared_options {
    const char *url;           /* redis://[USER[:PASSWORD]@]HOST[:PORT][/DB], or rediss:// */
    const char *password;      /* or NULL */
    const char *password_file; /* or NULL; read again for each new connection */
    const char *ca_file;       /* or NULL, for the system's trust */
    const char *prefix;
    uint64_t timeout_ms;
    shared_answer_fn *answer;
    store_notice_fn *notice;
    void *context;
};

struct shared_stats {
    bool available;
    uint64_t commands;
    uint64_t errors;    /* timeouts, lost connections and error replies */
    uint64_t fallbacks; /* questions left to the local window */
    uint64_t takeovers; /* claims taken from a replica whose lease ran out */
    uint64_t redirects;
};

/* NULL if the URL is well formed, else what is wrong with it. Never quotes a password. */
const char *shared_url_problem(const char *url);

/* Connects in the background. NULL, with the cause in `error`, only for bad options. */
struct shared_store *shared_open(struct event_base *events, struct evdns_base *dns,
                                 const struct shared_options *options, char *error,
                                 size_t error_size);

/* True when no command waits to be written or answered. */
bool shared_idle(const struct shared_store *shared);

void shared_close(struct shared_store *shared);

/* For the admin commands. `done` gets SEEN, BUSY, ABSENT or UNAVAILABLE, always and exactly once.
 * With `forget`, a record that is found is also removed. */
void shared_inspect(struct shared_store *shared, struct store_key key, bool forget,
                    shared_answer_fn *done, void *context);

struct shared_stats shared_stats(const struct shared_store *shared);

#endif
