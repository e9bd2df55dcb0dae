#include "proxy/core/claims.h"

#include "proxy/core/received.h"
#include "proxy/core/retries.h"
#include "proxy/core/state.h"

struct claim *claim_find(const struct engine *engine, struct store_key key)
{
    struct keymap_node *node = keymap_find(&engine->claims, key);
    return node == NULL ? NULL : CONTAINER_OF(node, struct claim, node);
}

bool claim_find_record(const struct engine *engine, const struct message *message,
                       struct store_record *record)
{
    /* A new record wakes the copies that wait. One that a longer window brings back wakes no one,
     * and must not decide the matter at whatever moment the copy is next looked at. */
    return message->blocker == NULL && store_find(engine->store, message->key, record) &&
           record->age_ms < message->window_ms;
}

static struct claim *claim_new(struct channel *channel, const struct message *message,
                               bool exclusive)
{
    struct engine *engine = channel->connection->engine;
    bool is_publish = message->envelope.method == AMQP_BASIC_PUBLISH_METHOD;
    struct claim *claim = pool_take(&engine->claim_pool, sizeof *claim);
    *claim = (struct claim){.node.key = message->key,
                            .channel = channel,
                            .observed_in = message->observe ? message->row : NULL,
                            .lifetime_ms = message->window_ms,
                            .detail = message->headers_digest,
                            .kind = is_publish ? STORE_PUBLISHED : STORE_CONSUMED,
                            .exclusive = exclusive};
    if (is_publish)
        claim->route_hash = message->publish.route_hash;
    else
        claim->received_key = message->received_keys[0];
    TAILQ_INIT(&claim->waiters);
    if (exclusive)
        keymap_add(&engine->claims, &claim->node);
    engine->tally.claims_now++;
    return claim;
}

static void stop_waiting(struct message *message)
{
    if (message->blocker != NULL && message->held != NULL)
        TAILQ_REMOVE(&message->blocker->waiters, message->held, waiter_link);
    message->blocker = NULL;
}

static void wake_waiters(struct claim *claim)
{
    for (struct held *held; (held = TAILQ_FIRST(&claim->waiters)) != NULL;) {
        stop_waiting(&held->message);
        held_wake(held);
    }
}

enum contest claim_contest(struct channel *channel, struct message *message)
{
    struct connection *connection = channel->connection;
    struct engine *engine = connection->engine;
    if (message->remote_claim == REMOTE_SEEN)
        return CONTEST_LOST;
    if (message->blocker != NULL)
        return CONTEST_OPEN;
    if (message->claim == NULL) {
        message->blocker = claim_find(engine, message->key);
        if (message->blocker != NULL && message->held != NULL)
            TAILQ_INSERT_TAIL(&message->blocker->waiters, message->held, waiter_link);
        if (message->blocker != NULL)
            return CONTEST_OPEN;
        if (connection->budget.tight)
            return CONTEST_UNSURE;
        if (engine->shared != NULL && message->held == NULL)
            return CONTEST_OPEN;
        message->claim = claim_new(channel, message, true);
    }
    if (engine->shared == NULL)
        return CONTEST_WON;
    if (message->remote_claim == REMOTE_UNASKED)
        question_ask(message->held);
    return message->remote_claim == REMOTE_WON || message->remote_claim == REMOTE_UNAVAILABLE
               ? CONTEST_WON
               : CONTEST_OPEN;
}

void claim_withdraw(struct message *message)
{
    stop_waiting(message);
    if (message->held != NULL)
        question_cancel(message->held);
    if (message->claim != NULL)
        claim_release(message->claim);
    message->claim = NULL;
    message->remote_claim = REMOTE_UNASKED;
}

struct claim *claim_for_passing(struct channel *channel, struct message *message)
{
    struct claim *claim = message->claim;
    if (message->outcome == REASON_FIRST && message->held == NULL)
        return claim;
    bool records = message->outcome == REASON_FIRST || message->outcome == REASON_UNSURE;
    if (records)
        message->claim = NULL;
    claim_withdraw(message);
    if (!records)
        return NULL;
    return claim != NULL || channel->connection->budget.tight ? claim
                                                              : claim_new(channel, message, false);
}

static void claim_end(struct engine *engine, struct claim *claim)
{
    if (claim->exclusive)
        keymap_remove(&engine->claims, &claim->node);
    wake_waiters(claim);
    engine->tally.claims_now--;
    pool_give(&engine->claim_pool, claim);
}

void claim_release(struct claim *claim)
{
    struct engine *engine = claim->channel->connection->engine;
    if (claim->ticket != 0)
        shared_release(engine->shared, claim->node.key, claim->ticket);
    claim_end(engine, claim);
}

void claim_accept(struct claim *claim)
{
    struct engine *engine = claim->channel->connection->engine;
    struct store_key key = claim->node.key;
    struct store_record record;
    /* Where copies did not wait for each other, the window runs from whichever got through first.
     */
    bool is_repeat = (!claim->exclusive || claim->observed_in != NULL) &&
                     store_find(engine->store, key, &record) && record.age_ms < claim->lifetime_ms;
    if (is_repeat && claim->observed_in != NULL)
        claim->observed_in->would_drop++;
    bool is_consumed = claim->kind == STORE_CONSUMED;
    if (claim->lifetime_ms == 0 || (is_repeat && claim->ticket == 0) ||
        (is_consumed && retry_is_marked(engine, claim->received_key))) {
        claim_release(claim);
        return;
    }

    if (!is_repeat)
        store_put(engine->store, claim->kind, key, claim->lifetime_ms, claim->detail);
    if (is_consumed)
        received_outlast_ack(engine, claim->received_key);
    if (engine->shared != NULL)
        shared_accept(engine->shared, key,
                      claim->ticket != 0 ? claim->ticket : ++engine->last_ticket,
                      claim->lifetime_ms);
    struct claim *rival = claim->exclusive ? NULL : claim_find(engine, key);
    if (rival != NULL) {
        wake_waiters(rival);
        channel_ready(rival->channel); /* its own copy may still be asking the shared store */
    }
    claim_end(engine, claim);
}
