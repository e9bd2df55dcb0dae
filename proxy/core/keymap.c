#include "proxy/core/keymap.h"

#include "proxy/core/memory.h"

#include <xxhash.h>

struct store_key keymap_key(struct text text, uint64_t seed)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(text.bytes, text.size, seed);
    return (struct store_key){{hash.low64, hash.high64}};
}

static struct keymap_node **bucket_of(const struct keymap *map, const struct keymap_node *node)
{
    return &map->buckets[node->key.words[0] & (map->bucket_count - 1)];
}

static void link_node(const struct keymap *map, struct keymap_node *node)
{
    struct keymap_node **bucket = bucket_of(map, node);
    node->next = *bucket;
    *bucket = node;
}

static void grow(struct keymap *map)
{
    struct keymap old = *map;
    map->bucket_count = old.bucket_count == 0 ? 16 : old.bucket_count * 2;
    map->buckets = must_calloc(map->bucket_count * sizeof(struct keymap_node *));
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (struct keymap_node *node = old.buckets[i], *next; node != NULL; node = next) {
            next = node->next;
            link_node(map, node);
        }
    }
    free(old.buckets);
}

void keymap_add(struct keymap *map, struct keymap_node *node)
{
    /* Kept sparse: most lookups miss, and an empty bucket is a branch that predicts well. */
    if (map->count * 4 >= map->bucket_count)
        grow(map);
    link_node(map, node);
    map->count++;
}

void keymap_remove(struct keymap *map, struct keymap_node *node)
{
    struct keymap_node **link = bucket_of(map, node);
    while (*link != node)
        link = &(*link)->next;
    *link = node->next;
    map->count--;
}

void keymap_free(struct keymap *map)
{
    for (size_t i = 0; i < map->bucket_count; i++) {
        for (struct keymap_node *node = map->buckets[i], *next; node != NULL; node = next) {
            next = node->next;
            free(node);
        }
    }
    free(map->buckets);
    *map = (struct keymap){0};
}
