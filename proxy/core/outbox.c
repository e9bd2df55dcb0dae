#include "proxy/core/outbox.h"

#include "proxy/core/memory.h"

/* An empty buffer keeps this much, so that steady traffic allocates nothing. */
#define KEPT_CAPACITY ((size_t)16 * 1024)

static struct span *last_span(const struct outbox *outbox)
{
    return outbox->span_count > outbox->first_span ? &outbox->spans[outbox->span_count - 1] : NULL;
}

static void add_span(struct outbox *outbox, struct span span)
{
    if (outbox->spans == NULL || outbox->span_count == outbox->span_capacity) {
        outbox->span_capacity = outbox->span_capacity * 2 + 4;
        outbox->spans = must_realloc(outbox->spans, outbox->span_capacity * sizeof span);
    }
    outbox->spans[outbox->span_count++] = span;
}

void outbox_borrow(struct outbox *outbox, struct text text)
{
    if (outbox->closed)
        return;
    outbox->written = true;
    struct span *last = last_span(outbox);
    if (last != NULL && last->bytes != NULL && last->bytes + last->size == text.bytes)
        last->size += text.size;
    else
        add_span(outbox, (struct span){text.bytes, text.size});
}

void outbox_copy(struct outbox *outbox, struct text text)
{
    if (outbox->closed || text.size == 0)
        return;
    outbox->written = true;
    struct span *last = last_span(outbox);
    buffer_append(last == NULL ? &outbox->backlog : &outbox->copies, text);
    if (last == NULL)
        return;
    if (last->bytes == NULL)
        last->size += text.size;
    else
        add_span(outbox, (struct span){NULL, text.size});
}

size_t outbox_list(const struct outbox *outbox, struct iovec *spans, size_t room)
{
    size_t count = 0;
    if (outbox->backlog.size > 0 && room > 0)
        spans[count++] = (struct iovec){buffer_bytes(&outbox->backlog), outbox->backlog.size};
    uint8_t *copies = buffer_bytes(&outbox->copies);
    for (size_t i = outbox->first_span; i < outbox->span_count && count < room; i++) {
        struct span span = outbox->spans[i];
        if (span.bytes == NULL) {
            span.bytes = copies;
            copies += span.size;
        }
        spans[count++] = (struct iovec){(void *)span.bytes, span.size};
    }
    return count;
}

/* Takes up to `size` bytes off the first span. */
static struct text take_from_span(struct outbox *outbox, size_t size)
{
    struct span *span = &outbox->spans[outbox->first_span];
    struct text taken = {span->bytes, size < span->size ? size : span->size};
    if (span->bytes == NULL) {
        taken.bytes = buffer_bytes(&outbox->copies);
        buffer_consume(&outbox->copies, taken.size);
    } else {
        span->bytes += taken.size;
    }
    span->size -= taken.size;
    if (span->size == 0)
        outbox->first_span++;
    return taken;
}

void outbox_sent(struct outbox *outbox, size_t size)
{
    size_t from_backlog = size < outbox->backlog.size ? size : outbox->backlog.size;
    buffer_consume(&outbox->backlog, from_backlog);
    for (size -= from_backlog; size > 0;)
        size -= take_from_span(outbox, size).size;
}

static void free_if_large_and_empty(struct buffer *buffer)
{
    if (buffer->size == 0 && buffer->capacity > KEPT_CAPACITY)
        buffer_free(buffer);
}

void outbox_end_turn(struct outbox *outbox)
{
    size_t unsent = 0;
    for (size_t i = outbox->first_span; i < outbox->span_count; i++)
        unsent += outbox->spans[i].size;
    if (unsent > 0)
        buffer_reserve(&outbox->backlog, unsent);
    while (outbox->first_span < outbox->span_count)
        buffer_append(&outbox->backlog, take_from_span(outbox, SIZE_MAX));
    outbox->first_span = 0;
    outbox->span_count = 0;
    free_if_large_and_empty(&outbox->backlog);
    free_if_large_and_empty(&outbox->copies);
}

void outbox_trim(struct outbox *outbox)
{
    if (!outbox_is_empty(outbox))
        return;
    bool closed = outbox->closed;
    outbox_discard(outbox);
    outbox->closed = closed;
}

void outbox_discard(struct outbox *outbox)
{
    buffer_free(&outbox->backlog);
    buffer_free(&outbox->copies);
    free(outbox->spans);
    *outbox = (struct outbox){.closed = true};
}
