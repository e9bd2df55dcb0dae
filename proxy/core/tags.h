/* Entries under rising tags, settled mostly from the front but sometimes out of order. Memory
 * follows the entries still open, so one that is never settled pins nothing behind it. */
#ifndef PROXY_CORE_TAGS_H
#define PROXY_CORE_TAGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The first member of every entry. */
struct tagged {
    uint64_t tag;
    bool open;
};

struct tags {
    uint8_t *entries;
    size_t entry_size;
    size_t capacity;
    size_t first; /* open, unless there are none */
    size_t end;
    size_t open_count;
};

static inline struct tags tags_of_size(size_t entry_size)
{
    return (struct tags){.entry_size = entry_size};
}

static inline struct tagged *tags_at(const struct tags *tags, size_t index)
{
    return (struct tagged *)(void *)(tags->entries + index * tags->entry_size);
}

/* The open entry with the lowest tag, or NULL. */
static inline void *tags_first(const struct tags *tags)
{
    return tags->open_count == 0 ? NULL : tags_at(tags, tags->first);
}

/* The first entry if its tag is at most `tag`, or NULL. */
static inline void *tags_first_through(const struct tags *tags, uint64_t tag)
{
    struct tagged *first = tags_first(tags);
    return first != NULL && first->tag <= tag ? first : NULL;
}

/* How far ahead to look for what will be settled soon. */
#define PREFETCH_AHEAD 16

/* The entry so many places after the first, or NULL unless there is an open one. */
static inline void *tags_ahead(const struct tags *tags, size_t places)
{
    size_t index = tags->first + places;
    return index < tags->end && tags_at(tags, index)->open ? tags_at(tags, index) : NULL;
}

/* The index of the first entry, open or not, whose tag is at least `tag`. */
size_t tags_seek(const struct tags *tags, uint64_t tag);

/* The open entry with that tag, or NULL. */
void *tags_find(const struct tags *tags, uint64_t tag);

/* Only the entry's `tagged` is set. Other entries may move. */
void *tags_add(struct tags *tags, uint64_t tag);

void tags_close(struct tags *tags, struct tagged *entry);

/* Gives the memory back if no entry is open. */
void tags_trim(struct tags *tags);

#endif
