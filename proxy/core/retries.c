#include "proxy/core/retries.h"

#include "proxy/amqp/properties.h"
#include "proxy/amqp/table.h"
#include "proxy/core/received.h"
#include "proxy/core/state.h"

void retry_note_attempt(struct engine *engine, const struct message *publish)
{
    if (engine->policy->consume_queue_count > 0 && publish->window_ms > 0)
        store_put(engine->store, STORE_PUBLISHED, identity_attempted_key(publish->key),
                  publish->window_ms, publish->headers_digest);
}

/* The same three tests as for dropping it, had the first copy been recorded. */
bool retry_repeats_attempt(const struct engine *engine, const struct message *publish)
{
    struct store_record attempt;
    return publish->reason == REASON_FIRST && !publish->observe && !publish->publish.held_here &&
           store_find(engine->store, identity_attempted_key(publish->key), &attempt) &&
           attempt.age_ms < publish->window_ms && attempt.detail == publish->headers_digest;
}

static struct store_key take_unshared_key(struct message *publish)
{
    int index = __builtin_ctz(publish->publish.unshared_keys);
    publish->publish.unshared_keys &= (uint8_t)(publish->publish.unshared_keys - 1);
    return identity_republished_key(publish->received_keys[index]);
}

/* False if the content header has yet to arrive. */
static bool carry_mark(struct held *held)
{
    struct frames rest = held_frames(held);
    struct frame method;
    struct frame header;
    struct properties properties;
    if (!frames_next(&rest, &method) || !frames_next(&rest, &header))
        return false;
    struct header_edit edit = {header.channel, RETRY_HEADER, text_of("true"), .detached = false};
    size_t header_size = edited_header_size(&header, &edit);
    if (!decode_properties(&header, &properties) ||
        table_find(properties.headers, RETRY_HEADER).type != 0 ||
        !connection_frame_fits(held->channel->connection, header_size))
        return true;

    struct buffer marked = {0};
    buffer_append(&marked, frame_text(&method));
    marked.size += edit_header(&header, &edit, buffer_reserve(&marked, header_size)).size;
    buffer_append(&marked, (struct text){rest.bytes, rest.size});
    held_replace_frames(held, marked);
    return true;
}

bool retry_is_announced(struct message *publish)
{
    if (publish->held == NULL)
        return publish->publish.unshared_keys == 0;
    while (publish->publish.unshared_keys != 0 &&
           (publish->remote_mark == REMOTE_UNASKED || publish->remote_mark == REMOTE_SEEN))
        question_mark(publish->held, take_unshared_key(publish));
    return publish->remote_mark == REMOTE_UNAVAILABLE ? carry_mark(publish->held)
                                                      : publish->remote_mark != REMOTE_ASKING;
}

void retry_stop_waiting(struct held *held)
{
    struct message *publish = &held->message;
    if (publish->publish.unshared_keys != 0 || publish->remote_mark == REMOTE_ASKING)
        carry_mark(held);
}

bool retry_is_marked(const struct engine *engine, struct store_key received_key)
{
    struct store_record record;
    return store_may_hold(engine->store, STORE_REPUBLISHED) &&
           store_find(engine->store, identity_republished_key(received_key), &record);
}

void retry_forwarded(struct engine *engine, struct message *publish)
{
    received_republished(engine, publish);
    while (publish->publish.unshared_keys != 0)
        shared_mark(engine->shared, take_unshared_key(publish), ++engine->last_ticket,
                    engine->retry_mark_ms);
}
