#include "proxy/core/retries.h"

#include "proxy/amqp/properties.h"
#include "proxy/amqp/table.h"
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

/* False if the content header has yet to arrive. */
static bool add_header(struct held *held)
{
    struct frames rest = frames_in(&held->frames);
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

void retry_mark(struct engine *engine, struct store_key received_key)
{
    store_put(engine->store, STORE_REPUBLISHED, identity_republished_key(received_key),
              STORE_ANY_WINDOW, 0);
}

bool retry_is_marked(const struct engine *engine, struct store_key received_key)
{
    struct store_record record;
    return store_may_hold(engine->store, STORE_REPUBLISHED) &&
           store_find(engine->store, identity_republished_key(received_key), &record);
}

bool retry_carry_mark(struct message *publish)
{
    if (publish->publish.needs_retry_header && publish->held != NULL && add_header(publish->held))
        publish->publish.needs_retry_header = false;
    return !publish->publish.needs_retry_header;
}
