#include "proxy/ops/inquiry.h"

#include "proxy/ops/escape.h"
#include "proxy/ops/findings.h"
#include "proxy/ops/memory.h"

/* There may be thousands of places, and publishes share the link. */
#define MAX_QUESTIONS_IN_FLIGHT 64

struct inquiry {
    const struct admin_target *target;
    void (*done)(void *context, json_t *answer);
    void *context;
    bool forget;
    char *strings[PARTS + 1]; /* what the query points into */
    struct query query;
    struct place *places;
    const struct place *chosen; /* set while its records are being removed */

    struct place *unasked;
    size_t in_flight;
    bool asking;
    bool shared_failed;
};

static void ask_shared_store(struct inquiry *inquiry);

static void inquiry_end(struct inquiry *inquiry, json_t *answer)
{
    inquiry->done(inquiry->context, answer);
    places_free(inquiry->places);
    for (size_t i = 0; i < COUNT_OF(inquiry->strings); i++)
        free(inquiry->strings[i]);
    free(inquiry);
}

/* The core judges by today's window, which may be shorter than the record's own lifetime. */
static bool note_record(struct place *place, uint64_t age_ms, uint64_t remaining_ms)
{
    if (age_ms >= place->window_ms)
        return false;
    if (remaining_ms > place->window_ms - age_ms)
        remaining_ms = place->window_ms - age_ms;
    if (remaining_ms > place->remaining_ms) {
        place->age_ms = age_ms;
        place->remaining_ms = remaining_ms;
    }
    return true;
}

/* Marks are never removed: one may be all that keeps a retry from being dropped. */
static bool is_to_be_removed(const struct inquiry *inquiry, const struct place *place)
{
    return inquiry->chosen != NULL && place_is_recorded(place) &&
           places_look_alike(place, inquiry->chosen);
}

static json_t *report(const struct inquiry *inquiry)
{
    json_t *forgotten = json_array();
    json_t *matches = json_array();
    json_t *marks = json_array();
    for (const struct place *place = inquiry->places; place != NULL; place = place->hh.next) {
        json_t *list = place_is_match(place) ? matches : marks;
        if (place_is_found(place))
            json_array_append_new(is_to_be_removed(inquiry, place) ? forgotten : list,
                                  place_to_json(place, inquiry->target));
    }
    const struct text *id = &inquiry->query.id;
    json_t *answer = json_pack("{so sb so so}", "id", escape_to_json(*id), "seen",
                               json_array_size(matches) > 0, "matches", matches, "marks", marks);
    if (inquiry->forget)
        json_object_set(answer, "forgotten", forgotten);
    else
        json_object_set_new(answer, "drops", drops_to_json(inquiry->target->journal->drops, id));

    bool failed = inquiry->forget && json_array_size(forgotten) == 0;
    struct problem advice = {"a replica's first copy is unconfirmed, so there is no record yet"};
    if (findings_advise(inquiry->places, &inquiry->query, inquiry->target->policy, &advice) ||
        failed)
        json_object_set_new(answer, failed ? "error" : "advice", json_string(advice.text));
    else if (inquiry->forget && inquiry->target->shared != NULL)
        json_object_set_new(
            answer, "advice",
            json_string("other replicas keep their own records; forget it there too"));
    if (inquiry->shared_failed)
        json_object_set_new(answer, "error",
                            json_string("the shared store didn't answer, and may hold the id"));
    json_decref(forgotten);
    return answer;
}

static void remove_local_records(const struct inquiry *inquiry)
{
    for (const struct place *place = inquiry->places; place != NULL; place = place->hh.next)
        if (is_to_be_removed(inquiry, place))
            store_forget(inquiry->target->store, place->key);
    char id[ESCAPED_SIZE(NAME_MAX_BYTES)];
    escape(inquiry->query.id, id, sizeof id);
    log_line(LOG_LEVEL_INFO, "an operator asked to forget the id %s", id);
}

static void conclude(struct inquiry *inquiry)
{
    const struct admin_target *target = inquiry->target;
    if (!target->begin_turn(target->source.context)) {
        inquiry_end(inquiry, json_pack("{ss}", "error", "the proxy is stopping"));
        return;
    }
    if (inquiry->chosen != NULL)
        remove_local_records(inquiry);
    inquiry_end(inquiry, report(inquiry));
}

/* Forgetting takes two rounds: one to find the id, and one to remove it. The shared store goes
 * first, or a publish in between could copy its record back. */
static bool begin_removal(struct inquiry *inquiry)
{
    if (!inquiry->forget || inquiry->chosen != NULL)
        return false;
    inquiry->chosen = findings_choose(inquiry->places, &inquiry->query);
    inquiry->unasked = inquiry->places;
    return inquiry->chosen != NULL;
}

static void on_shared_answer(void *context, const struct shared_answer *answer)
{
    struct place *place = context;
    struct inquiry *inquiry = place->inquiry;
    inquiry->in_flight--;
    inquiry->shared_failed |= answer->verdict == SHARED_UNAVAILABLE;
    if (inquiry->chosen == NULL) {
        bool outdated = answer->verdict == SHARED_SEEN &&
                        !note_record(place, answer->age_ms, answer->remaining_ms);
        place->shared = outdated ? SHARED_ABSENT : answer->verdict;
    }
    if (!inquiry->asking)
        ask_shared_store(inquiry);
}

static void send_questions(struct inquiry *inquiry)
{
    struct shared_store *shared = inquiry->target->shared;
    bool removing = inquiry->chosen != NULL;
    inquiry->asking = true;
    while (shared != NULL && !inquiry->shared_failed && inquiry->unasked != NULL &&
           inquiry->in_flight < MAX_QUESTIONS_IN_FLIGHT) {
        struct place *place = inquiry->unasked;
        inquiry->unasked = place->hh.next;
        if (removing ? !is_to_be_removed(inquiry, place) : place->kind == STORE_RECEIVED)
            continue;
        inquiry->in_flight++;
        shared_inspect(shared, place->key, removing, on_shared_answer, place);
    }
    inquiry->asking = false;
}

static void ask_shared_store(struct inquiry *inquiry)
{
    do {
        send_questions(inquiry);
        if (inquiry->in_flight > 0)
            return;
    } while (begin_removal(inquiry));
    conclude(inquiry);
}

static struct text read_text(const json_t *request, const char *key, char **copy)
{
    const char *spelling = json_string_value(json_object_get(request, key));
    if (spelling == NULL)
        return (struct text){NULL, 0};
    *copy = allocated(strdup(spelling));
    return unescape(*copy);
}

void inquiry_start(const struct admin_target *target, const json_t *request, bool forget,
                   void (*done)(void *context, json_t *answer), void *context)
{
    struct inquiry *inquiry = allocate(sizeof *inquiry);
    *inquiry =
        (struct inquiry){.target = target, .done = done, .context = context, .forget = forget};
    struct query *query = &inquiry->query;
    query->id = read_text(request, "id", &inquiry->strings[PARTS]);
    for (enum part part = PART_VHOST; part < PARTS; part++) {
        query->parts[part] = read_text(request, part_names[part].key, &inquiry->strings[part]);
        if (query->parts[part].size > NAME_MAX_BYTES) {
            inquiry_end(inquiry, json_pack("{so}", "error",
                                           json_sprintf("--%s takes at most %d bytes",
                                                        part_names[part].flag, NAME_MAX_BYTES)));
            return;
        }
    }

    target->begin_turn(target->source.context);
    inquiry->places = places_list(target, query);
    for (struct place *place = inquiry->places; place != NULL; place = place->hh.next) {
        struct store_record record;
        place->inquiry = inquiry;
        place->shared = SHARED_UNAVAILABLE;
        place->local = store_find(target->store, place->key, &record) &&
                       note_record(place, record.age_ms, record.remaining_ms);
    }
    inquiry->unasked = inquiry->places;
    ask_shared_store(inquiry);
}
