#include "proxy/net/outages.h"

#include <string.h>

/* MAX_OUTAGES if there is none. */
static size_t find(const struct outages *outages, const struct address_text *where)
{
    size_t i = 0;
    while (i < MAX_OUTAGES && strcmp(outages->entries[i].where.text, where->text) != 0)
        i++;
    return i;
}

static size_t oldest(const struct outages *outages)
{
    size_t found = 0;
    for (size_t i = 1; i < MAX_OUTAGES; i++)
        if (outages->entries[i].until_ms < outages->entries[found].until_ms)
            found = i;
    return found;
}

void outages_note(struct outages *outages, struct address_text where, uint64_t now_ms)
{
    size_t i = find(outages, &where);
    if (i == MAX_OUTAGES)
        i = oldest(outages);
    outages->entries[i] = (struct outage){where, now_ms + OUTAGE_MEMORY_MS};
}

void outages_clear(struct outages *outages, struct address_text where)
{
    size_t i = find(outages, &where);
    if (i < MAX_OUTAGES)
        outages->entries[i].until_ms = 0;
}

bool outages_include(const struct outages *outages, struct address_text where, uint64_t now_ms)
{
    size_t i = find(outages, &where);
    return i < MAX_OUTAGES && now_ms < outages->entries[i].until_ms;
}
