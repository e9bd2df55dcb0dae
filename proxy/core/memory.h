/* Allocation that can't fail (see engine.h), and a pool for what each message needs. */
#ifndef PROXY_CORE_MEMORY_H
#define PROXY_CORE_MEMORY_H

#include <stddef.h>
#include <stdlib.h>

#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

void *must_calloc(size_t size) __attribute__((returns_nonnull));
void *must_realloc(void *memory, size_t size) __attribute__((returns_nonnull));

/* Spare objects of one size. */
struct pool {
    void *spares;
    size_t spare_count;
};

/* The object is not zeroed. */
void *pool_take(struct pool *pool, size_t size);
void pool_give(struct pool *pool, void *object);
void pool_free(struct pool *pool);

#endif
