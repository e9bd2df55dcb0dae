#include "proxy/ops/places.h"

#include "proxy/core/identity.h"
#include "proxy/ops/memory.h"
#include "proxy/ops/packed.h"

const struct part_name part_names[PARTS] = {
    {"vhost", "vhost"}, {"exchange", "exchange"}, {"routing-key", "routing_key"},
    {"user", "user"},   {"queue", "queue"},
};

static const struct text no_text = {(const uint8_t *)"", 0};

struct search {
    const struct admin_target *target;
    const struct query *query;
    struct place *places;
    bool wants_publishes;
    bool wants_deliveries;
    struct address previous;
};

static bool is_given(const struct search *search, enum part part)
{
    return search->query->parts[part].bytes != NULL;
}

static struct text given_or(const struct search *search, enum part part, struct text known)
{
    return is_given(search, part) ? search->query->parts[part] : known;
}

static bool fits(const struct search *search, enum part part, struct text known)
{
    return text_equal(given_or(search, part, known), known);
}

/* False if the key was there already. Routes with a narrow scope can share a key, and then the one
 * with the longest window stands for them all. */
static bool add(struct search *search, enum store_kind kind, struct store_key key,
                const struct address *address, struct text queue, uint64_t window_ms)
{
    struct place *place;
    HASH_FIND_BYHASHVALUE(hh, search->places, &key, sizeof key, (unsigned)key.words[0], place);
    if (place != NULL && place->window_ms >= window_ms)
        return false;
    if (place != NULL) {
        HASH_DEL(search->places, place);
        free(place);
    }
    uint8_t texts[PACKED_SIZE(5)];
    size_t size = (size_t)(pack_address(pack(texts, queue), address) - texts);
    place = allocate(sizeof *place + size);
    place->key = key;
    place->kind = kind;
    place->window_ms = window_ms;
    memcpy(place->texts, texts, size);
    HASH_ADD_BYHASHVALUE(hh, search->places, key, sizeof key, (unsigned)key.words[0], place);
    return true;
}

static struct store_key delivery_key(const struct search *search, enum store_kind kind,
                                     struct text vhost, struct text queue)
{
    return identity_key(identity_delivery_scope(kind, vhost, queue), search->query->id);
}

static void try_queue(struct search *search, struct text vhost, struct text queue)
{
    queue = given_or(search, PART_QUEUE, queue);
    if (search->wants_deliveries)
        add(search, STORE_CONSUMED, delivery_key(search, STORE_CONSUMED, vhost, queue),
            &(struct address){.vhost = vhost}, queue, UINT64_MAX);
}

static void try_vhost(struct search *search, struct text vhost)
{
    struct address address = {.vhost = vhost};
    struct store_key received = delivery_key(search, STORE_RECEIVED, vhost, no_text);
    if (!add(search, STORE_RECEIVED, received, &address, no_text, UINT64_MAX))
        return;
    add(search, STORE_REPUBLISHED, identity_republished_key(received), &address, no_text,
        UINT64_MAX);
    if (is_given(search, PART_QUEUE))
        try_queue(search, vhost, no_text);
    /* A pattern is often a queue's plain name. */
    const struct policy *policy = search->target->policy;
    for (size_t i = 0; i < policy->consume_queue_count; i++)
        try_queue(search, vhost, text_of(policy->consume_queues[i]));
}

static struct address overridden(const struct search *search, const struct address *known)
{
    return (struct address){given_or(search, PART_USER, known->user),
                            given_or(search, PART_VHOST, known->vhost),
                            given_or(search, PART_EXCHANGE, known->exchange),
                            given_or(search, PART_ROUTING_KEY, known->routing_key)};
}

static void try_publish(struct search *search, const struct address *known)
{
    if (!search->wants_publishes)
        return;
    struct address address = overridden(search, known);
    const struct rule *rule = policy_rule(search->target->policy, &address);
    struct store_key key =
        identity_key(identity_publish_scope(rule->scope, &address), search->query->id);
    add(search, STORE_PUBLISHED, key, &address, no_text, rule->window_ms);
}

static struct address default_address(struct text user)
{
    return (struct address){user, text_of("/"), no_text, no_text};
}

static void try_address(void *context, const struct address *known)
{
    struct search *search = context;
    try_publish(search, known);
    if (!text_equal(known->vhost, search->previous.vhost))
        try_vhost(search, given_or(search, PART_VHOST, known->vhost));
    if (!text_equal(known->user, search->previous.user)) {
        struct address by_default = default_address(known->user);
        try_publish(search, &by_default);
    }
    search->previous = *known;
}

/* A drop brings its own key, which is the only way to one that headers went into. */
static void try_drop(struct search *search, const struct past_drop *past)
{
    const struct address *address = &past->drop.address;
    if (past->drop.queue.size > 0) {
        try_queue(search, given_or(search, PART_VHOST, address->vhost), past->drop.queue);
        return;
    }
    if (search->wants_publishes && past_drop_has_id(past, search->query->id) &&
        fits(search, PART_USER, address->user) && fits(search, PART_VHOST, address->vhost) &&
        fits(search, PART_EXCHANGE, address->exchange) &&
        fits(search, PART_ROUTING_KEY, address->routing_key))
        add(search, STORE_PUBLISHED, past->drop.key, address, no_text,
            policy_rule(search->target->policy, address)->window_ms);
    try_address(search, address);
}

struct place *places_list(const struct admin_target *target, const struct query *query)
{
    struct search search = {.target = target, .query = query};
    bool names_publish = is_given(&search, PART_EXCHANGE) || is_given(&search, PART_ROUTING_KEY) ||
                         is_given(&search, PART_USER);
    search.wants_publishes = names_publish || !is_given(&search, PART_QUEUE);
    search.wants_deliveries = !names_publish || is_given(&search, PART_QUEUE);

    for (size_t i = 0; i < drops_count(target->journal->drops); i++) {
        struct past_drop past = drops_get(target->journal->drops, i);
        try_drop(&search, &past);
    }
    address_book_each(target->journal->addresses, try_address, &search);
    struct address by_default = default_address(text_of("guest"));
    try_address(&search, &by_default);

    const struct tally_table *queues = &target->tally->queues;
    for (size_t i = 0; i < queues->row_count; i++) {
        struct text vhost = given_or(&search, PART_VHOST, name_text(&queues->rows[i]->vhost));
        try_vhost(&search, vhost);
        try_queue(&search, vhost, name_text(&queues->rows[i]->name));
    }
    return search.places;
}

void places_free(struct place *places)
{
    struct place *first = places;
    HASH_CLEAR(hh, places);
    for (struct place *place = first, *next; place != NULL; place = next) {
        next = place->hh.next;
        free(place);
    }
}

struct text place_queue(const struct place *place)
{
    const uint8_t *cursor = place->texts;
    return unpack(&cursor);
}

struct address place_address(const struct place *place)
{
    const uint8_t *cursor = place->texts;
    unpack(&cursor);
    return unpack_address(&cursor);
}
