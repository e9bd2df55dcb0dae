#include "proxy/ops/findings.h"

#include "proxy/ops/escape.h"
#include "proxy/ops/options.h"

static struct text place_part(const struct place *place, enum part part)
{
    struct address address = place_address(place);
    const struct text parts[PARTS] = {address.vhost, address.exchange, address.routing_key,
                                      address.user, place_queue(place)};
    return parts[part];
}

bool place_is_match(const struct place *place)
{
    return place_is_found(place) &&
           (place->kind == STORE_PUBLISHED || place->kind == STORE_CONSUMED);
}

bool places_look_alike(const struct place *a, const struct place *b)
{
    for (enum part part = PART_VHOST; part < PARTS; part++)
        if (!text_equal(place_part(a, part), place_part(b, part)))
            return false;
    return a->kind == b->kind;
}

static void describe_rule(json_t *object, const struct rule *rule)
{
    static const unsigned scope_bits[] = {SCOPE_VHOST, SCOPE_EXCHANGE, SCOPE_ROUTING_KEY,
                                          SCOPE_USER};
    /* A part outside the scope is not in the key, so any value of it would have matched. */
    for (enum part part = PART_VHOST; part <= PART_USER; part++)
        if (!(rule->scope & scope_bits[part]))
            json_object_del(object, part_names[part].key);
    json_object_update_new(object,
                           json_pack("{so ss sf}", "route", escape_to_json(text_of(rule->name)),
                                     "mode", mode_names[rule->mode], "window_seconds",
                                     (double)rule->window_ms / 1000));
}

json_t *place_to_json(const struct place *place, const struct admin_target *target)
{
    static const char *const kinds[STORE_KINDS] = {[STORE_PUBLISHED] = "published",
                                                   [STORE_RECEIVED] = "received",
                                                   [STORE_CONSUMED] = "consumed",
                                                   [STORE_REPUBLISHED] = "republished"};
    static const char *const verdicts[] = {[SHARED_SEEN] = "seen",
                                           [SHARED_BUSY] = "claimed",
                                           [SHARED_ABSENT] = "absent",
                                           [SHARED_UNAVAILABLE] = "unavailable"};
    json_t *object = json_pack("{ss}", "kind", kinds[place->kind]);
    struct address address = place_address(place);
    if (place_is_match(place))
        describe_place(object, &address, place_queue(place));
    else
        json_object_set_new(object, "vhost", escape_to_json(address.vhost));
    if (place->kind == STORE_PUBLISHED)
        describe_rule(object, policy_rule(target->policy, &address));
    if (place_is_recorded(place))
        json_object_update_new(object,
                               json_pack("{sf sf}", "age_seconds", (double)place->age_ms / 1000,
                                         "remaining_seconds", (double)place->remaining_ms / 1000));
    json_object_set_new(object, "local", json_boolean(place->local));
    if (target->shared != NULL && place->kind != STORE_RECEIVED)
        json_object_set_new(object, "shared", json_string(verdicts[place->shared]));
    return object;
}

/* How well a match fits the defaults of the flags that were left out: a publish before a delivery,
 * then the vhost "/", then the default exchange. */
static int preference(const struct place *place, const struct query *query)
{
    bool wanted_kind = (place->kind == STORE_CONSUMED) == (query->parts[PART_QUEUE].bytes != NULL);
    return 4 * wanted_kind + 2 * text_is(place_part(place, PART_VHOST), "/") +
           text_is(place_part(place, PART_EXCHANGE), "");
}

const struct place *findings_choose(const struct place *places, const struct query *query)
{
    const struct place *chosen = NULL;
    int best = -1;
    for (const struct place *place = places; place != NULL; place = place->hh.next) {
        int score = place_is_match(place) ? preference(place, query) : -1;
        if (score > best) {
            chosen = place;
            best = score;
        } else if (score == best && chosen != NULL && !places_look_alike(place, chosen)) {
            chosen = NULL;
        }
    }
    return chosen;
}

static void list_flags(struct problem *advice, const char *before, const bool wanted[PARTS])
{
    problem_set(advice, "%s", before);
    const char *separator = "";
    for (enum part part = PART_VHOST; part < PARTS; part++) {
        if (wanted[part]) {
            problem_set(advice, "%s%s--%s", advice->text, separator, part_names[part].flag);
            separator = ", ";
        }
    }
}

static void advise_on_none(const struct query *query, const struct policy *policy,
                           struct problem *advice)
{
    bool by_queue = query->parts[PART_QUEUE].bytes != NULL;
    bool missing[PARTS];
    bool any_missing = false;
    for (enum part part = PART_VHOST; part < PARTS; part++) {
        bool applies =
            part == PART_QUEUE ? policy->consume_queue_count > 0 : part == PART_VHOST || !by_queue;
        missing[part] = applies && query->parts[part].bytes == NULL;
        any_missing |= missing[part];
    }
    if (any_missing)
        list_flags(advice, "not found anywhere that this proxy knows of; to look elsewhere, add ",
                   missing);
    else
        problem_set(advice, "not found there; an id that was sent with CC, BCC or to a headers "
                            "exchange is found only while it is among the recent drops");
}

bool findings_advise(const struct place *places, const struct query *query,
                     const struct policy *policy, struct problem *advice)
{
    const struct place *first_of_kind[STORE_KINDS] = {0};
    bool differs[PARTS] = {0};
    bool any_differs = false;
    size_t matches = 0;
    for (const struct place *place = places; place != NULL; place = place->hh.next) {
        if (!place_is_match(place))
            continue;
        matches++;
        if (first_of_kind[place->kind] == NULL)
            first_of_kind[place->kind] = place;
        for (enum part part = PART_VHOST; part < PARTS; part++)
            differs[part] |=
                !text_equal(place_part(place, part), place_part(first_of_kind[place->kind], part));
    }
    differs[PART_QUEUE] |= first_of_kind[STORE_PUBLISHED] && first_of_kind[STORE_CONSUMED];
    for (enum part part = PART_VHOST; part < PARTS; part++)
        any_differs |= differs[part];

    if (matches == 0)
        advise_on_none(query, policy, advice);
    else if (any_differs)
        list_flags(advice, "the id is recorded in several places; to pick one, add ", differs);
    return matches == 0 || any_differs;
}
