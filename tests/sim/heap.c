#include "tests/sim/heap.h"

#include <malloc.h>

static size_t in_use;

size_t heap_in_use(void)
{
    return in_use;
}

static void *counted(void *block)
{
    in_use += malloc_usable_size(block);
    return block;
}

void *real_malloc(size_t size) __asm__("__real_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *real_realloc(void *block, size_t size) __asm__("__real_realloc");
char *real_strdup(const char *string) __asm__("__real_strdup");
void real_free(void *block) __asm__("__real_free");

void *counted_malloc(size_t size) __asm__("__wrap_malloc");
void *counted_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *counted_realloc(void *block, size_t size) __asm__("__wrap_realloc");
char *counted_strdup(const char *string) __asm__("__wrap_strdup");
void counted_free(void *block) __asm__("__wrap_free");

void *counted_malloc(size_t size)
{
    return counted(real_malloc(size));
}

void *counted_calloc(size_t count, size_t size)
{
    return counted(real_calloc(count, size));
}

void *counted_realloc(void *block, size_t size)
{
    in_use -= malloc_usable_size(block);
    return counted(real_realloc(block, size));
}

char *counted_strdup(const char *string)
{
    return counted(real_strdup(string));
}

void counted_free(void *block)
{
    in_use -= malloc_usable_size(block);
    real_free(block);
}
