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
    if (held->message.remote_claim != REMOTE_ASKING)
        return;
    held->message.remote_claim = REMOTE_UNASKED;
    keymap_remove(&engine_of(held)->questions, &held->question);
}

void question_ask(struct held *held)
{
    struct engine *engine = engine_of(held);
    struct message *message = &held->message;
    message->remote_claim = REMOTE_UNAVAILABLE;
    if (!shared_claim(engine->shared, message->key, ++engine->last_ticket, message->window_ms))
        return;
    message->remote_claim = REMOTE_ASKING;
    held->question.key = ticket_key(engine->last_ticket);
    keymap_add(&engine->questions, &held->question);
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
    struct keymap_node *node = keymap_find(&engine->questions, ticket_key(answer->ticket));
    if (node == NULL) {
        if (answer->verdict == SHARED_WON)
            shared_release(engine->shared, answer->key, answer->ticket);
        return;
    }
    struct held *held = CONTAINER_OF(node, struct held, question);
    struct message *message = &held->message;
    question_cancel(held);
    if (answer->verdict == SHARED_WON) {
        message->remote_claim = REMOTE_WON;
        message->claim->ticket = answer->ticket;
    } else if (answer->verdict == SHARED_SEEN) {
        message->remote_claim = REMOTE_SEEN;
        seen_elsewhere(message, answer->age_ms);
    } else {
        message->remote_claim = answer->verdict == SHARED_BUSY ? REMOTE_BUSY : REMOTE_UNAVAILABLE;
    }
    held_wake(held);
    waiting_judge_ahead(held);
}
