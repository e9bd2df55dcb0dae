#include "proxy/core/state.h"

struct engine *engine_new(const struct policy *policy, struct store *store,
                          struct shared_store *shared, struct engine_hooks hooks)
{
    struct engine *engine = must_calloc(sizeof *engine);
    engine->store = store;
    engine->keys.store = store;
    engine->shared = shared;
    engine->hooks = hooks;
    engine->arena = must_realloc(NULL, ARENA_SIZE);
    route_cache_init(&engine->routes);
    TAILQ_INIT(&engine->ready);
    TAILQ_INIT(&engine->changed);
    TAILQ_INIT(&engine->unflushed);
    engine_set_policy(engine, policy);
    return engine;
}

void engine_free(struct engine *engine)
{
    if (engine == NULL)
        return;
    route_cache_free(&engine->routes);
    exchanges_free(&engine->exchanges);
    keymap_free(&engine->claims);
    keymap_free(&engine->holds);
    keymap_free(&engine->questions);
    pool_free(&engine->claim_pool);
    pool_free(&engine->hold_pool);
    free(engine->arena);
    free(engine);
}

static bool needs_received_ids(const struct policy *policy)
{
    for (size_t i = 0; i < policy->rule_count; i++) {
        if (!policy->rules[i].drop_republishes)
            return true;
    }
    return policy->consume_queue_count > 0;
}

void engine_set_policy(struct engine *engine, const struct policy *policy)
{
    engine->policy = policy;
    engine->policy_generation++;
    engine->route_generation++;
    engine->audit_lacks_room = false;
    engine->longest_window_ms = policy_longest_window_ms(policy);
    engine->bypass_header = text_of(policy->bypass_header != NULL ? policy->bypass_header : "");
    engine->marked_source_count =
        needs_received_ids(policy)
            ? policy_id_sources(policy, engine->marked_sources, POLICY_MAX_ID_SOURCES)
            : 0;
}

void engine_set_time(struct engine *engine, uint64_t now_ms)
{
    engine->now_ms = now_ms;
}

bool engine_turn_is_full(const struct engine *engine)
{
    return ARENA_SIZE - engine->arena_used < MAX_CARRIED + MAX_READ_SIZE;
}

void engine_run_ready_channels(struct engine *engine)
{
    for (struct channel *channel; (channel = TAILQ_FIRST(&engine->ready)) != NULL;) {
        TAILQ_REMOVE(&engine->ready, channel, ready_link);
        channel->ready = false;
        channel_run(channel);
    }
    engine->waiters_can_move = false;
}

static void advance_changed(struct engine *engine)
{
    engine_run_ready_channels(engine);
    for (struct connection *connection; (connection = TAILQ_FIRST(&engine->changed)) != NULL;) {
        TAILQ_REMOVE(&engine->changed, connection, changed_link);
        connection->changed = false;
        if (!connection->unflushed)
            TAILQ_INSERT_TAIL(&engine->unflushed, connection, unflushed_link);
        connection->unflushed = true;
        connection_advance(connection);
        engine_run_ready_channels(engine);
    }
}

static void flush_advanced(struct engine *engine, void (*flush)(void *owner))
{
    for (struct connection *connection; (connection = TAILQ_FIRST(&engine->unflushed)) != NULL;) {
        TAILQ_REMOVE(&engine->unflushed, connection, unflushed_link);
        connection->unflushed = false;
        heartbeats_keep_up(connection);
        engine->flushing = connection;
        flush(connection->owner);
        /* Freeing the connection clears this. */
        if (engine->flushing != NULL)
            connection_end_turn(connection);
        engine->flushing = NULL;
    }
}

void engine_end_turn(struct engine *engine, void (*flush)(void *owner))
{
    /* A connection that is freed in its flush releases claims, and so can wake others. */
    do {
        advance_changed(engine);
        store_commit(engine->store);
        flush_advanced(engine, flush);
    } while (!TAILQ_EMPTY(&engine->changed));
    engine->arena_used = 0;
}

const struct tally *engine_tally(const struct engine *engine)
{
    return &engine->tally;
}
