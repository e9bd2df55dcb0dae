/* Random work against an array that forgets nothing. STORE_SEEDS sets the number of seeds. */
#include "fixture.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_KEYS = 30000,
    STEPS = 120,
    DEFAULT_SEEDS = 40
};

struct entry {
    uint64_t order; /* also the detail; zero if never put */
    uint64_t time_ms;
    uint64_t lifetime_ms;
    enum store_kind kind;
};

struct model {
    struct fixture *fixture;
    uint64_t seed;
    uint64_t random;
    uint64_t keys;
    uint64_t puts;
    uint64_t found;
    bool may_forget;
    struct entry entries[MOST_KEYS];
};

static uint64_t below(struct model *model, uint64_t bound)
{
    return next_random(&model->random) % bound;
}

static void expect(const struct model *model, bool condition, const char *what)
{
    if (condition)
        return;
    limit_files(RLIM_INFINITY);
    fail_msg("seed %" PRIu64 ", after %" PRIu64 " puts: %s", model->seed, model->puts, what);
}

static void compare(struct model *model)
{
    const struct fixture *fixture = model->fixture;
    uint64_t newest_lost = 0;
    uint64_t oldest_found = UINT64_MAX;
    uint64_t found = 0;
    for (uint64_t id = 0; id < model->keys; id++) {
        const struct entry *entry = &model->entries[id];
        uint64_t age = fixture->now.steady_ms - entry->time_ms + 1;
        uint64_t window = fixture->limits.longest_window_ms;
        uint64_t lifetime = entry->lifetime_ms < window ? entry->lifetime_ms : window;
        struct store_record record;
        if (!store_find(fixture->store, key_of(id), &record)) {
            if (age < lifetime && entry->order > newest_lost)
                newest_lost = entry->order;
            continue;
        }
        expect(model, age < lifetime, "found a record that is expired or forgotten");
        expect(model, record.detail == entry->order, "found a record that was replaced");
        expect(model, record.age_ms == age && record.remaining_ms == lifetime - age, "wrong age");
        expect(model, store_may_hold(fixture->store, entry->kind), "denied holding a kind");
        oldest_found = entry->order < oldest_found ? entry->order : oldest_found;
        found++;
    }
    expect(model, model->may_forget || newest_lost == 0, "lost a record");
    expect(model, newest_lost < oldest_found, "lost a record while an older one is found");
    struct store_stats stats = store_stats(fixture->store);
    expect(model, found <= stats.ids && stats.ids <= fixture->limits.max_ids, "wrong count of ids");
    expect(model, stats.set_aside == 0, "took a sound file for a damaged one");
    model->found += found;
}

static void put_some(struct model *model)
{
    static const uint64_t lifetimes[] = {100, 900, 5000, 20000, 65000};
    uint64_t choices = 1 + below(model, 5);
    uint64_t first_choice = below(model, 5);
    uint64_t keys = below(model, 4) ? model->keys : 1 + below(model, 50);
    for (uint64_t count = 1 + below(model, 1U << below(model, 16)); count > 0; count--) {
        uint64_t id = below(model, keys);
        struct entry *entry = &model->entries[id];
        *entry =
            (struct entry){.order = ++model->puts,
                           .time_ms = model->fixture->now.steady_ms,
                           .lifetime_ms = lifetimes[(first_choice + below(model, choices)) % 5],
                           .kind = (enum store_kind)below(model, STORE_KINDS)};
        store_put(model->fixture->store, entry->kind, key_of(id), entry->lifetime_ms, entry->order);
    }
    if (below(model, 3))
        store_commit(model->fixture->store);
}

static void forget_one(struct model *model)
{
    uint64_t id = below(model, 50);
    struct store *store = model->fixture->store;
    bool held = store_find(store, key_of(id), &(struct store_record){0});
    expect(model, store_forget(store, key_of(id)) == held, "forget gave the wrong answer");
    if (held)
        model->entries[id].lifetime_ms = 0;
}

static void step(struct model *model, bool failing_writes)
{
    struct fixture *fixture = model->fixture;
    uint64_t choice = below(model, 100);
    if (choice < 35) {
        put_some(model);
    } else if (choice < 55) {
        advance(fixture, below(model, 1U << below(model, 15)));
    } else if (choice < 68) {
        store_maintain(fixture->store);
    } else if (choice < 78) {
        advance(fixture, 300);
        maintain_fully(fixture);
    } else if (choice < 83) {
        forget_one(model);
    } else if (choice < 86) {
        fixture->now.wall_ms -= below(model, 2 * MINUTE);
        store_set_time(fixture->store, fixture->now);
    } else if (choice < 88) {
        open_store(fixture);
    } else if (choice < 92) {
        store_commit(fixture->store);
        kill_and_reopen(fixture);
    } else if (choice < 93) {
        fixture->limits.longest_window_ms -= fixture->limits.longest_window_ms / 4;
        store_set_limits(fixture->store, fixture->limits);
    } else if (failing_writes) {
        limit_files(below(model, 4) ? below(model, 1U << (14 + below(model, 8))) : RLIM_INFINITY);
    }
}

static void run_seeds(struct fixture *fixture, bool few_ids, bool failing_writes)
{
    const char *setting = getenv("STORE_SEEDS");
    uint64_t seeds = setting ? strtoull(setting, NULL, 10) : DEFAULT_SEEDS;
    uint64_t found = 0;
    static struct model model;
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        model = (struct model){.fixture = fixture, .seed = seed, .random = seed};
        model.may_forget = few_ids || failing_writes;
        model.keys = 50 + below(&model, (MOST_KEYS - 50) >> below(&model, 6));
        fixture->limits.max_ids = few_ids ? 1 + below(&model, model.keys) : 10000000;
        fixture->limits.longest_window_ms = MINUTE;
        open_store(fixture);
        for (int i = 0; i < STEPS; i++) {
            step(&model, failing_writes);
            compare(&model);
        }
        limit_files(RLIM_INFINITY);
        advance(fixture, MINUTE);
        maintain_fully(fixture);
        struct store_stats stats = store_stats(fixture->store);
        expect(&model, stats.ids == 0 && !stats.failing, "did not end empty and well");
        close_store(fixture);
        empty_folder(fixture);
        found += model.found;
    }
    assert_true(found > 0);
    assert_int_equal(fixture->notices[STORE_ERROR] > 0, failing_writes);
    assert_true(!few_ids || fixture->notices[STORE_WARNING] > 0);
}

static void with_room_it_is_exact(void **state)
{
    run_seeds(*state, false, false);
}

static void at_max_ids_it_forgets_oldest_first(void **state)
{
    run_seeds(*state, true, false);
}

static void with_failing_writes_it_forgets_oldest_first(void **state)
{
    run_seeds(*state, false, true);
}

static void with_both_it_forgets_oldest_first(void **state)
{
    run_seeds(*state, true, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(with_room_it_is_exact),
        STORE_TEST(at_max_ids_it_forgets_oldest_first),
        STORE_TEST(with_failing_writes_it_forgets_oldest_first),
        STORE_TEST(with_both_it_forgets_oldest_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
