/* A hash table of nodes that their owners embed. Keys are already hashes, and may repeat.
 * uthash's handle alone is larger than most of these owners, and one is made for every message. */
#ifndef PROXY_CORE_KEYMAP_H
#define PROXY_CORE_KEYMAP_H

#include "proxy/amqp/text.h"
#include "store/store.h"

struct keymap_node {
    struct keymap_node *next;
    struct store_key key;
};

struct keymap {
    struct keymap_node **buckets;
    size_t bucket_count;
    size_t count;
};

/* A key for names and numbers that only live in RAM. Not for ids: see identity.h. */
struct store_key keymap_key(struct text text, uint64_t seed);

static inline struct keymap_node *keymap_match_from(struct keymap_node *node, struct store_key key)
{
    while (node != NULL && !store_key_equal(node->key, key))
        node = node->next;
    return node;
}

static inline struct keymap_node *keymap_find(const struct keymap *map, struct store_key key)
{
    if (map->count == 0)
        return NULL;
    return keymap_match_from(map->buckets[key.words[0] & (map->bucket_count - 1)], key);
}

static inline struct keymap_node *keymap_find_next(const struct keymap_node *node)
{
    return keymap_match_from(node->next, node->key);
}

void keymap_add(struct keymap *map, struct keymap_node *node);
void keymap_remove(struct keymap *map, struct keymap_node *node);

/* Also frees any nodes that are left, which must each begin their own allocation. */
void keymap_free(struct keymap *map);

#endif
