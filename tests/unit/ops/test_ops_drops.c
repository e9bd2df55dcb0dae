#include "proxy/ops/drops.h"
#include "tests/unit/ops/support.h"

static void the_newest_drops_are_kept(void **state)
{
    (void)state;
    struct drops *drops = drops_new();
    for (uint64_t i = 0; i < 1000; i++)
        drops_add(drops, &(struct drop){.id = text_of("id"), .client = "here", .age_ms = i});
    assert_int_equal(drops_count(drops), MAX_RECENT_DROPS);
    assert_int_equal(drops_get(drops, 0).drop.age_ms, 999);
    assert_int_equal(drops_get(drops, MAX_RECENT_DROPS - 1).drop.age_ms, 1000 - MAX_RECENT_DROPS);
    drops_free(drops);
}

static void the_longest_texts_fit_and_a_cut_id_matches_nothing(void **state)
{
    (void)state;
    char bytes[1000] = "";
    memset(bytes, 'a', sizeof bytes - 1);
    struct text name = {(const uint8_t *)bytes, NAME_MAX_BYTES};
    struct drops *drops = drops_new();
    for (size_t i = 0; i <= MAX_RECENT_DROPS; i++)
        drops_add(drops, &(struct drop){.address = {name, name, name, name},
                                        .queue = name,
                                        .id = text_of(bytes),
                                        .client = bytes,
                                        .age_ms = 7});
    struct past_drop past = drops_get(drops, MAX_RECENT_DROPS - 1);
    assert_true(text_equal(past.drop.queue, name));
    assert_int_equal(past.drop.key.words[0], 0);
    assert_true(past.id_truncated);
    assert_false(past_drop_has_id(&past, name));
    drops_free(drops);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_newest_drops_are_kept),
        cmocka_unit_test(the_longest_texts_fit_and_a_cut_id_matches_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
