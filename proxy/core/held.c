#include "proxy/core/claims.h"
#include "proxy/core/state.h"

static size_t *account_of(const struct held *held)
{
    struct budget *budget = &held->channel->connection->budget;
    if (held->place == PLACE_TRANSACTION)
        return &budget->pinned;
    return held->from == BROKER && held->place != PLACE_QUEUE ? &budget->parked_deliveries
                                                              : &budget->waiting[held->from];
}

static struct held_list *list_of(const struct held *held)
{
    return &held->channel->lanes[held->from].places[held->place];
}

static void leave(struct held *held)
{
    TAILQ_REMOVE(list_of(held), held, link);
    *account_of(held) -= sizeof *held + held->frames.size;
}

static struct held_list *enter(struct held *held, enum place place)
{
    held->place = place;
    *account_of(held) += sizeof *held + held->frames.size;
    return list_of(held);
}

static uint8_t *keep_text(uint8_t *room, struct text *text)
{
    if (text->size > 0)
        memcpy(room, text->bytes, text->size);
    text->bytes = room;
    return room + text->size;
}

struct held *held_new(struct channel *channel, enum side from, const struct message *message,
                      struct text frames)
{
    size_t text_size = message == NULL ? 0 : message->id.size + message->envelope.route.size;
    struct held *held = must_realloc(NULL, sizeof *held + text_size);
    memset(held, 0, offsetof(struct held, message));
    held->channel = channel;
    held->from = from;
    held->since_ms = channel->connection->engine->now_ms;
    held->is_message = message != NULL;
    if (message != NULL) {
        held->message = *message;
        held->message.held = held;
        /* Judging it again finds the blocker again, and then joins its waiters. */
        held->message.blocker = NULL;
        held->message.envelope.consumer_tag = (struct text){0};
        keep_text(keep_text(held->texts, &held->message.id), &held->message.envelope.route);
    }
    struct held_list *queue = enter(held, PLACE_QUEUE);
    TAILQ_INSERT_TAIL(queue, held, link);
    held_append(held, frames);
    return held;
}

void held_append(struct held *held, struct text frames)
{
    buffer_append(&held->frames, frames);
    *account_of(held) += frames.size;
}

void held_replace_frames(struct held *held, struct buffer frames)
{
    *account_of(held) += frames.size - held->frames.size;
    buffer_free(&held->frames);
    held->frames = frames;
}

void held_move(struct held *held, enum place place)
{
    leave(held);
    struct held_list *list = enter(held, place);
    TAILQ_INSERT_TAIL(list, held, link);
}

void held_move_to_front(struct held *held, enum place place)
{
    leave(held);
    struct held_list *list = enter(held, place);
    TAILQ_INSERT_HEAD(list, held, link);
}

void held_wake(struct held *held)
{
    if (held->place == PLACE_PARKED)
        held_move(held, PLACE_WOKEN);
    channel_ready(held->channel);
}

void held_free(struct held *held)
{
    if (held->is_message)
        claim_withdraw(&held->message);
    if (held->channel->lanes[held->from].filling == held)
        lane_set_fate(held->channel, held->from, (struct fate){.disposition = SKIP});
    leave(held);
    buffer_free(&held->frames);
    free(held);
}
