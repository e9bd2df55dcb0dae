#include "proxy/core/buffer.h"

#include "proxy/core/memory.h"

static void move_to_front(struct buffer *buffer)
{
    if (buffer->start > 0)
        memmove(buffer->memory, buffer->memory + buffer->start, buffer->size);
    buffer->start = 0;
}

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    size_t needed = buffer->size + size;
    if (buffer->start + needed > buffer->capacity) {
        /* Moving without growing must pay for itself, or a long queue would move at each append. */
        bool moving_is_enough = needed <= buffer->capacity && buffer->start >= buffer->size / 2;
        move_to_front(buffer);
        if (!moving_is_enough) {
            buffer->capacity = needed + buffer->size / 2;
            buffer->memory = must_realloc(buffer->memory, buffer->capacity);
        }
    }
    return buffer->memory + buffer->start + buffer->size;
}

void buffer_append(struct buffer *buffer, struct text text)
{
    if (text.size == 0)
        return;
    memcpy(buffer_reserve(buffer, text.size), text.bytes, text.size);
    buffer->size += text.size;
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    buffer->start = buffer->size == 0 ? 0 : buffer->start + size;
}

void buffer_shrink(struct buffer *buffer)
{
    if (buffer->size == 0) {
        buffer_free(buffer);
        return;
    }
    move_to_front(buffer);
    buffer->capacity = buffer->size;
    buffer->memory = must_realloc(buffer->memory, buffer->capacity);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->memory);
    *buffer = (struct buffer){0};
}
