#include "proxy/core/memory.h"

#ifdef AMQP_DEDUP_SANITIZE
/* Reuse would hide a use after free from the sanitizer. */
#define MAX_SPARES 0
#else
#define MAX_SPARES 16384
#endif

void *must_calloc(size_t size)
{
    void *memory = calloc(1, size);
    if (memory == NULL)
        abort();
    return memory;
}

void *must_realloc(void *memory, size_t size)
{
    memory = realloc(memory, size);
    if (memory == NULL)
        abort();
    return memory;
}

void *pool_take(struct pool *pool, size_t size)
{
    void **spare = pool->spares;
    if (spare == NULL)
        return must_realloc(NULL, size);
    pool->spares = *spare;
    pool->spare_count--;
    return spare;
}

void pool_give(struct pool *pool, void *object)
{
    if (pool->spare_count == MAX_SPARES) {
        free(object);
        return;
    }
    *(void **)object = pool->spares;
    pool->spares = object;
    pool->spare_count++;
}

void pool_free(struct pool *pool)
{
    while (pool->spares != NULL)
        free(pool_take(pool, 0));
}
