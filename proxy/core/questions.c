#include "proxy/core/claims.h"
#include "proxy/core/state.h"
#include "proxy/core/waiting.h"

static struct store_key ticket_key(uint64_t ticket)
{
    return (struct store_key){{ticket, 0}};
}

static struct engine *engine_of(const struct held *held)
{
    return held->channel->connection->engine;
}

void question_cancel(struct held *held)
{
    if (held->question.answer == NULL)
        return;
    *held->question.answer = REMOTE_UNASKED;
    held->question.answer = NULL;
    keymap_remove(&engine_of(held)->questions, &held->question.node);
}

/* Call with what the store said to the newest ticket. */
static void await(struct held *held, enum remote *answer, bool asked)
{
    struct engine *engine = engine_of(held);
    question_cancel(held);
    *answer = asked ? REMOTE_ASKING : REMOTE_UNAVAILABLE;
    if (!asked)
        return;
    held->question.answer = answer;
    held->question.node.key = ticket_key(engine->last_ticket);
    keymap_add(&engine->questions, &held->question.node);
}

void question_claim(struct held *held)
{
    struct engine *engine = engine_of(held);
    struct message *message = &held->message;
    await(held, &message->remote_claim,
          shared_claim(engine->shared, message->key, ++engine->last_ticket, message->window_ms));
}

void question_probe(struct held *held, struct store_key key)
{
    struct engine *engine = engine_of(held);
    await(held, &held->message.remote_mark,
          shared_probe(engine->shared, key, ++engine->last_ticket));
}

void question_mark(struct held *held, struct store_key key)
{
    struct engine *engine = engine_of(held);
    await(held, &held->message.remote_mark,
          shared_mark(engine->shared, key, ++engine->last_ticket, engine->retry_mark_ms));
}

/* The copies that wait behind this one need not each ask again. */
static void seen_elsewhere(struct message *message, uint64_t age_ms)
{
    struct held *waiter;
    TAILQ_FOREACH (waiter, &message->claim->waiters, waiter_link) {
        if (age_ms < waiter->message.window_ms) {
            waiter->message.remote_claim = REMOTE_SEEN;
            waiter->message.age_ms = age_ms;
        }
    }
    claim_release(message->claim);
    message->claim = NULL;
    message->age_ms = age_ms;
}

void engine_shared_answer(struct engine *engine, const struct shared_answer *answer)
{
    static const enum remote outcomes[] = {[SHARED_WON] = REMOTE_WON,
                                           [SHARED_SEEN] = REMOTE_SEEN,
                                           [SHARED_BUSY] = REMOTE_BUSY,
                                           [SHARED_ABSENT] = REMOTE_ABSENT,
                                           [SHARED_UNAVAILABLE] = REMOTE_UNAVAILABLE};

    struct keymap_node *node = keymap_find(&engine->questions, ticket_key(answer->ticket));
    if (node == NULL) {
        if (answer->verdict == SHARED_WON)
            shared_release(engine->shared, answer->key, answer->ticket);
        return;
    }
    struct held *held = CONTAINER_OF(node, struct held, question.node);
    struct message *message = &held->message;
    enum remote *result = held->question.answer;
    question_cancel(held);
    *result = outcomes[answer->verdict];
    if (result == &message->remote_claim && *result == REMOTE_WON)
        message->claim->ticket = answer->ticket;
    if (result == &message->remote_claim && *result == REMOTE_SEEN)
        seen_elsewhere(message, answer->age_ms);
    held_wake(held);
    waiting_judge_ahead(held);
}
