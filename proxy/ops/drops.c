#include "proxy/ops/drops.h"

#include "proxy/ops/clock.h"
#include "proxy/ops/escape.h"
#include "proxy/ops/memory.h"
#include "proxy/ops/packed.h"

#define MAX_CLIENT 64

struct slot {
    struct store_key key;
    uint64_t wall_ms;
    uint64_t age_ms;
    uint64_t body_size;
    bool observed;
    bool id_truncated;
    uint8_t texts[PACKED_SIZE(6) + MAX_CLIENT];
};

struct drops {
    uint64_t added;
    struct slot slots[MAX_RECENT_DROPS];
};

struct drops *drops_new(void)
{
    return allocate(sizeof(struct drops));
}

void drops_free(struct drops *drops)
{
    free(drops);
}

void drops_add(struct drops *drops, const struct drop *drop)
{
    struct slot *slot = &drops->slots[drops->added++ % MAX_RECENT_DROPS];
    slot->key = drop->key;
    slot->wall_ms = clock_read_ms(CLOCK_REALTIME_COARSE);
    slot->age_ms = drop->age_ms;
    slot->body_size = drop->body_size;
    slot->observed = drop->observed;
    slot->id_truncated = drop->id.size > NAME_MAX_BYTES;

    uint8_t *end = pack(pack_address(pack(slot->texts, drop->id), &drop->address), drop->queue);
    struct text client = {(const uint8_t *)drop->client, strnlen(drop->client, MAX_CLIENT - 2)};
    *pack(end, client) = '\0';
}

size_t drops_count(const struct drops *drops)
{
    return drops->added < MAX_RECENT_DROPS ? drops->added : MAX_RECENT_DROPS;
}

struct past_drop drops_get(const struct drops *drops, size_t index)
{
    const struct slot *slot = &drops->slots[(drops->added - 1 - index) % MAX_RECENT_DROPS];
    struct drop drop = {.key = slot->key,
                        .age_ms = slot->age_ms,
                        .body_size = slot->body_size,
                        .observed = slot->observed};
    const uint8_t *cursor = slot->texts;
    drop.id = unpack(&cursor);
    drop.address = unpack_address(&cursor);
    drop.queue = unpack(&cursor);
    drop.client = (const char *)unpack(&cursor).bytes;
    return (struct past_drop){drop, slot->wall_ms, slot->id_truncated};
}

void describe_place(json_t *object, const struct address *address, struct text queue)
{
    json_object_set_new(object, "vhost", escape_to_json(address->vhost));
    if (queue.size > 0) {
        json_object_set_new(object, "queue", escape_to_json(queue));
        return;
    }
    json_object_set_new(object, "exchange", escape_to_json(address->exchange));
    json_object_set_new(object, "routing_key", escape_to_json(address->routing_key));
    json_object_set_new(object, "user", escape_to_json(address->user));
}

json_t *drop_to_json(const struct past_drop *past)
{
    const struct drop *drop = &past->drop;
    json_t *object = json_pack("{so}", "id", escape_to_json(drop->id));
    if (past->id_truncated)
        json_object_set_new(object, "id_truncated", json_true());
    describe_place(object, &drop->address, drop->queue);
    json_object_update_new(
        object, json_pack("{so sf sI sb}", "client", escape_to_json(text_of(drop->client)),
                          "age_seconds", (double)drop->age_ms / 1000, "body_bytes",
                          (json_int_t)drop->body_size, "observed", drop->observed));
    return object;
}

bool past_drop_has_id(const struct past_drop *past, struct text id)
{
    return !past->id_truncated && text_equal(past->drop.id, id);
}

json_t *drops_to_json(const struct drops *drops, const struct text *id)
{
    json_t *list = json_array();
    for (size_t i = drops_count(drops); i > 0; i--) {
        struct past_drop past = drops_get(drops, i - 1);
        if (id != NULL && !past_drop_has_id(&past, *id))
            continue;
        json_t *entry = json_pack("{ss}", "time", clock_timestamp(past.wall_ms).text);
        json_object_update_new(entry, drop_to_json(&past));
        json_array_append_new(list, entry);
    }
    return list;
}
