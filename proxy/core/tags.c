#include "proxy/core/tags.h"

#include "proxy/core/memory.h"

#include <string.h>

size_t tags_seek(const struct tags *tags, uint64_t tag)
{
    size_t low = tags->first;
    size_t high = tags->end;
    if (low == high || tag <= tags_at(tags, low)->tag)
        return low;
    /* Tags are mostly consecutive. */
    uint64_t distance = tag - tags_at(tags, low)->tag;
    if (distance < high - low && tags_at(tags, low + distance)->tag == tag)
        return low + distance;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tags_at(tags, middle)->tag < tag)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void *tags_find(const struct tags *tags, uint64_t tag)
{
    size_t index = tags_seek(tags, tag);
    if (index == tags->end)
        return NULL;
    struct tagged *entry = tags_at(tags, index);
    return entry->tag == tag && entry->open ? entry : NULL;
}

static void make_room(struct tags *tags)
{
    size_t kept = 0;
    for (size_t start = tags->first, stop; start < tags->end; start = stop + 1) {
        for (stop = start; stop < tags->end && tags_at(tags, stop)->open;)
            stop++;
        memmove(tags_at(tags, kept), tags_at(tags, start), (stop - start) * tags->entry_size);
        kept += stop - start;
    }
    tags->first = 0;
    tags->end = kept;
    if (kept * 3 >= tags->capacity) {
        tags->capacity = kept * 3 + 4;
        tags->entries = must_realloc(tags->entries, tags->capacity * tags->entry_size);
    }
}

void *tags_add(struct tags *tags, uint64_t tag)
{
    if (tags->end == tags->capacity)
        make_room(tags);
    struct tagged *entry = tags_at(tags, tags->end++);
    entry->tag = tag;
    entry->open = true;
    tags->open_count++;
    return entry;
}

void tags_close(struct tags *tags, struct tagged *entry)
{
    entry->open = false;
    if (--tags->open_count == 0) {
        tags->first = 0;
        tags->end = 0;
        return;
    }
    while (!tags_at(tags, tags->first)->open)
        tags->first++;
}

void tags_trim(struct tags *tags)
{
    if (tags->open_count > 0)
        return;
    free(tags->entries);
    *tags = tags_of_size(tags->entry_size);
}
