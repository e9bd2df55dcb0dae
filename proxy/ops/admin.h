/* The admin commands. The client sends one line of JSON over a Unix socket in the store's folder,
 * and gets one JSON object back. An "error" in it means that the command failed. */
#ifndef PROXY_OPS_ADMIN_H
#define PROXY_OPS_ADMIN_H

#include "proxy/ops/journal.h"
#include "proxy/ops/problem.h"
#include "proxy/ops/snapshot.h"

#include <sys/un.h>

#define ADMIN_SOCKET_NAME "admin.sock"
#define ADMIN_TIMEOUT_MS 30000
#define ADMIN_MAX_REQUEST (1024 * (size_t)1024)

/* The running proxy. It must outlast the shared store, which may still owe answers. */
struct admin_target {
    const struct policy *policy;
    const struct tally *tally;
    const struct journal *journal;
    struct store *store;
    struct shared_store *shared; /* or NULL */
    struct snapshot_source source;
    /* Called with the source's context before the store is used. False once the proxy has stopped.
     */
    bool (*begin_turn)(void *context);
};

struct admin;

/* Call with the store open: its lock is what makes it safe to replace a stale socket. */
struct admin *admin_start(struct event_base *events, const char *directory,
                          const struct admin_target *target, struct problem *problem);
void admin_free(struct admin *admin);

/* Runs a command and prints its answer. Returns the exit status. */
int admin_client_run(const char *directory, const json_t *request, bool as_json);

/* `folder` is the directory, open. The address is good while it stays open. */
struct sockaddr_un admin_socket_address(const char *directory, int folder);

#endif
