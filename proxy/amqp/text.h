/* A view of someone else's bytes. They may hold NUL or invalid UTF-8. */
#ifndef PROXY_AMQP_TEXT_H
#define PROXY_AMQP_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MUST_USE __attribute__((warn_unused_result))

/* The longest exchange, queue, routing key, vhost or header name that AMQP can carry. */
#define NAME_MAX_BYTES 255

struct text {
    const uint8_t *bytes;
    size_t size;
};

static inline struct text text_of(const char *string)
{
    return (struct text){(const uint8_t *)string, strlen(string)};
}

static inline bool text_equal(struct text a, struct text b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

static inline bool text_is(struct text text, const char *string)
{
    return text_equal(text, text_of(string));
}

static inline bool text_starts_with(struct text text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.bytes, prefix, strlen(prefix)) == 0;
}

/* An owned copy of a short text. */
struct name {
    uint8_t size;
    uint8_t bytes[NAME_MAX_BYTES];
};

/* Keeps the first NAME_MAX_BYTES. */
static inline void name_set(struct name *name, struct text text)
{
    name->size = (uint8_t)(text.size < NAME_MAX_BYTES ? text.size : NAME_MAX_BYTES);
    if (name->size > 0)
        memcpy(name->bytes, text.bytes, name->size);
}

static inline struct text name_text(const struct name *name)
{
    return (struct text){name->bytes, name->size};
}

#endif
