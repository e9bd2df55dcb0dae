/* Bytes that grow at the back and are consumed from the front. All zeros is an empty buffer. */
#ifndef PROXY_CORE_BUFFER_H
#define PROXY_CORE_BUFFER_H

#include "proxy/amqp/text.h"

struct buffer {
    uint8_t *memory;
    size_t capacity;
    size_t start;
    size_t size;
};

static inline uint8_t *buffer_bytes(const struct buffer *buffer)
{
    return buffer->start == 0 ? buffer->memory : buffer->memory + buffer->start;
}

static inline struct text buffer_text(const struct buffer *buffer)
{
    return (struct text){buffer_bytes(buffer), buffer->size};
}

/* Returns room for `size` more bytes, at least one. The contents may move. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size);

void buffer_append(struct buffer *buffer, struct text text);

/* The consumed bytes stay readable until the buffer next grows or is freed. */
void buffer_consume(struct buffer *buffer, size_t size);

/* Gives back the memory that the contents don't need. */
void buffer_shrink(struct buffer *buffer);

void buffer_free(struct buffer *buffer);

#endif
