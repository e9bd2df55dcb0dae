/* Upstream names and addresses that failed lately, so that new connections try them last. */
#ifndef PROXY_NET_OUTAGES_H
#define PROXY_NET_OUTAGES_H

#include "proxy/net/address.h"

#define OUTAGE_MEMORY_MS 30000
#define MAX_OUTAGES 64 /* past it, the oldest is forgotten */

struct outages {
    struct outage {
        struct address_text where;
        uint64_t until_ms;
    } entries[MAX_OUTAGES];
};

void outages_note(struct outages *outages, struct address_text where, uint64_t now_ms);
void outages_clear(struct outages *outages, struct address_text where);
bool outages_include(const struct outages *outages, struct address_text where, uint64_t now_ms);

#endif
