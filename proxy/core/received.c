#include "proxy/core/received.h"

#include "proxy/core/claims.h"
#include "proxy/core/retries.h"
#include "proxy/core/state.h"

struct hold {
    struct keymap_node node;
    const struct connection *connection;
    uint32_t count;
    bool republished;
};

static struct hold *as_hold(struct keymap_node *node)
{
    return node == NULL ? NULL : CONTAINER_OF(node, struct hold, node);
}

static struct hold *find_hold(const struct connection *connection, struct store_key key)
{
    struct hold *hold = as_hold(keymap_find(&connection->engine->holds, key));
    while (hold != NULL && hold->connection != connection)
        hold = as_hold(keymap_find_next(&hold->node));
    return hold;
}

bool received_any(const struct connection *connection)
{
    const struct engine *engine = connection->engine;
    return engine->holds.count > 0 || connection->untracked > 0 ||
           store_may_hold(engine->store, STORE_RECEIVED);
}

/* A mark always lives for the longest window. Its detail says for how much of that the id counts as
 * received, and in the rest it only shows a publish to be a retry. */
static void put_mark(struct engine *engine, struct store_key key, uint64_t received_ms)
{
    store_put(engine->store, STORE_RECEIVED, key, STORE_ANY_WINDOW, received_ms);
}

static uint64_t received_ms_left(const struct engine *engine, struct store_key key)
{
    struct store_record mark;
    return store_find(engine->store, key, &mark) && mark.detail > mark.age_ms
               ? mark.detail - mark.age_ms
               : 0;
}

void received_outlast_ack(struct engine *engine, struct store_key key)
{
    put_mark(engine, key, received_ms_left(engine, key));
}

/* The application's own publish, come back, counts as received only while it is recorded. Else the
 * id could never be deduplicated in the next window. */
static uint64_t own_received_ms(struct engine *engine, const struct message *delivery)
{
    struct store_key published = delivery->delivery.published_key;
    struct store_record record;
    if (store_find(engine->store, published, &record) && record.age_ms < delivery->rule_window_ms)
        return max_u64(min_u64(record.remaining_ms, delivery->rule_window_ms - record.age_ms),
                       received_ms_left(engine, delivery->received_keys[0]));
    struct claim *unconfirmed = claim_find(engine, published);
    if (unconfirmed != NULL)
        unconfirmed->detail |= DETAIL_DELIVERED;
    return engine->longest_window_ms;
}

void received_mark(struct engine *engine, const struct message *delivery)
{
    for (size_t i = 0; i < delivery->received_key_count; i++)
        put_mark(engine, delivery->received_keys[i],
                 i == 0 && delivery->delivery.has_published_key ? own_received_ms(engine, delivery)
                                                                : engine->longest_window_ms);
    engine->tally.received += delivery->received_key_count > 0;
}

static struct hold *hold_key(struct connection *connection, struct store_key key)
{
    struct engine *engine = connection->engine;
    struct hold *hold = find_hold(connection, key);
    if (hold == NULL) {
        hold = pool_take(&engine->hold_pool, sizeof *hold);
        *hold = (struct hold){.node.key = key, .connection = connection};
        keymap_add(&engine->holds, &hold->node);
    }
    hold->count++;
    return hold;
}

struct holds received_hold(struct connection *connection, const struct message *delivery)
{
    size_t count = delivery->received_key_count;
    struct holds holds = {0};
    if (count > 0)
        holds.first = hold_key(connection, delivery->received_keys[0]);
    if (count > 1)
        holds.more = must_calloc(count * sizeof(struct hold *));
    for (size_t i = 1; i < count; i++)
        holds.more[i - 1] = hold_key(connection, delivery->received_keys[i]);
    return holds;
}

static bool let_go(struct engine *engine, struct hold *hold)
{
    bool republished = hold->republished;
    if (--hold->count == 0) {
        keymap_remove(&engine->holds, &hold->node);
        pool_give(&engine->hold_pool, hold);
    }
    return republished;
}

bool received_let_go(struct engine *engine, struct holds holds)
{
    bool republished = holds.first != NULL && let_go(engine, holds.first);
    if (holds.more == NULL)
        return republished;
    for (struct hold **hold = holds.more; *hold != NULL; hold++)
        republished |= let_go(engine, *hold);
    free(holds.more);
    return republished;
}

void received_inspect(const struct connection *connection, struct message *publish)
{
    const struct engine *engine = connection->engine;
    for (size_t i = 0; i < publish->received_key_count; i++) {
        struct store_key key = publish->received_keys[i];
        struct store_record mark;
        /* Any id may be among those that were not kept. */
        bool held = connection->untracked > 0 || keymap_find(&engine->holds, key) != NULL;
        if (!held && !store_find(engine->store, key, &mark))
            continue;
        if (engine->policy->consume_queue_count > 0)
            publish->publish.republished_keys |= (uint8_t)(1U << i);
        if (i > 0 || !publish->has_own_key)
            continue;
        publish->publish.marked = true;

        publish->publish.received =
            held || mark.age_ms < min_u64(mark.detail, publish->rule_window_ms);
        publish->publish.held_here =
            connection->untracked > 0 || (held && find_hold(connection, key) != NULL);
    }
    if (publish->publish.republished_keys != 0 && retry_repeats_attempt(engine, publish))
        publish->publish.republished_keys &= (uint8_t)~1U;
    publish->publish.needs_retry_header =
        engine->shared != NULL && publish->publish.republished_keys != 0;
}

void received_republished(struct engine *engine, const struct message *publish)
{
    for (size_t i = 0; i < publish->received_key_count; i++) {
        if ((publish->publish.republished_keys & 1U << i) == 0)
            continue;
        struct store_key key = publish->received_keys[i];
        retry_mark(engine, key);
        /* The original may be acked long after that record has gone. */
        for (struct keymap_node *node = keymap_find(&engine->holds, key); node != NULL;
             node = keymap_find_next(node))
            as_hold(node)->republished = true;
    }
}
