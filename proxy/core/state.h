/* The engine and the connection as the rest of the core sees them. */
#ifndef PROXY_CORE_STATE_H
#define PROXY_CORE_STATE_H

#include "proxy/core/audit.h"
#include "proxy/core/budget.h"
#include "proxy/core/channel.h"
#include "proxy/core/exchanges.h"
#include "proxy/core/handshake.h"
#include "proxy/core/heartbeats.h"
#include "proxy/core/input.h"
#include "proxy/core/memory.h"
#include "proxy/core/outbox.h"
#include "proxy/core/routes.h"

struct engine {
    const struct policy *policy;
    struct store *store;
    struct shared_store *shared;
    struct engine_hooks hooks;
    uint64_t now_ms;

    /* These follow from the policy. */
    uint64_t policy_generation;
    uint64_t route_generation;
    uint64_t longest_window_ms;
    struct id_source marked_sources[POLICY_MAX_ID_SOURCES]; /* of deliveries, as received */
    size_t marked_source_count;
    struct text bypass_header;
    bool audit_lacks_room; /* for its channel under the broker's limits; a new policy tries again */

    struct key_batch keys; /* of the messages being described */
    struct routes routes;
    struct exchanges exchanges;
    struct keymap claims;
    struct keymap holds;
    struct keymap questions;
    struct pool claim_pool;
    struct pool hold_pool;
    uint64_t last_ticket;

    uint8_t *arena; /* this turn's input */
    size_t arena_used;
    TAILQ_HEAD(, channel) ready;
    bool waiters_can_move; /* on one of those */
    TAILQ_HEAD(, connection) changed;
    TAILQ_HEAD(, connection) unflushed;
    struct connection *flushing;

    struct tally tally;
};

struct connection {
    struct engine *engine;
    void *owner;
    enum phase phase;
    struct input inputs[SIDES];
    struct outbox outboxes[SIDES];
    struct pulse pulses[SIDES];
    struct budget budget;
    struct audit audit;

    struct channel **channels;
    size_t channel_slots;
    size_t streaming[SIDES]; /* channels with a message part-way through */
    uint64_t untracked;      /* unacked deliveries whose ids were not kept */

    struct tuning tuning;
    struct login_guard guard;
    bool upstream_ready;
    bool foreign_sasl;
    bool altered; /* the proxy has stepped in, so the streams are no longer byte for byte */
    bool closing; /* connection.close has passed */
    bool client_gone;
    bool done_with_broker; /* the client has gone, and nothing of its work is left to wait for */
    bool blocked;
    bool consumes_without_acks;
    bool loses_deliveries; /* no-ack ones have come that the client can no longer be given */

    uint64_t deadline_ms;
    uint64_t handshake_ends_ms;
    uint64_t give_up_ms;    /* on confirms and waiting copies, once the client is leaving */
    uint64_t flush_ends_ms; /* for the client's last output */
    uint64_t unblocked_ms;
    uint64_t active_ms;
    bool trim_due;

    bool changed;
    bool unflushed;
    TAILQ_ENTRY(connection) changed_link;
    TAILQ_ENTRY(connection) unflushed_link;

    struct store_key login; /* stands for the user and the vhost */
    struct scope received_scope;
    struct name user;
    struct name vhost;
    char client[64];
};

static inline enum side other_side(enum side side)
{
    return side == CLIENT ? BROKER : CLIENT;
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline struct channel *connection_channel(const struct connection *connection,
                                                 uint16_t number)
{
    return number < connection->channel_slots ? connection->channels[number] : NULL;
}

static inline bool connection_frame_fits(const struct connection *connection, size_t size)
{
    return connection->tuning.frame_max == 0 || size <= connection->tuning.frame_max;
}

static inline void connection_wake_at(struct connection *connection, uint64_t time_ms)
{
    connection->deadline_ms = min_u64(connection->deadline_ms, time_ms);
}

/* Has it advanced and flushed before the turn ends. */
void connection_changed(struct connection *connection);

/* Forwards bytes, without copying those that lie in the input being parsed. */
void connection_forward(struct connection *connection, enum side from, struct text bytes);

void connection_each_channel(struct connection *connection, void (*visit)(struct channel *));

/* Starts the bounded wait for confirms. True once the client's close may go through. */
bool connection_may_close(struct connection *connection);

/* Reports the cause, tells the client with `code`, and takes no more input from the culprit. */
__attribute__((format(printf, 5, 6))) void connection_fail(struct connection *connection,
                                                           enum side culprit, enum fault fault,
                                                           uint16_t code, const char *format, ...);

void connection_set_blocked(struct connection *connection, bool blocked);

/* The engine's steps at the end of a turn: before the commit, and after the flush. */
void connection_advance(struct connection *connection);
void connection_end_turn(struct connection *connection);

void engine_run_ready_channels(struct engine *engine);

static inline const char *side_name(enum side side)
{
    return side == CLIENT ? "client" : "broker";
}

#endif
