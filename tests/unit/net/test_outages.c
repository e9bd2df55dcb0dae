#include "proxy/net/outages.h"
#include "tests/unit/net/testing.h"

static struct address_text node(uint16_t port)
{
    return address_join("rabbit", port);
}

static void an_outage_lasts_until_it_is_cleared_or_old(void **state)
{
    (void)state;
    struct outages outages = {0};
    outages_note(&outages, node(1), 1000);
    outages_note(&outages, node(2), 1000);
    outages_clear(&outages, node(2));
    assert_true(outages_include(&outages, node(1), 999 + OUTAGE_MEMORY_MS));
    assert_false(outages_include(&outages, node(1), 1000 + OUTAGE_MEMORY_MS));
    assert_false(outages_include(&outages, node(2), 1000));
    assert_false(outages_include(&outages, node(3), 1000));
}

static void a_full_table_forgets_the_oldest(void **state)
{
    (void)state;
    struct outages outages = {0};
    for (uint16_t port = 0; port < MAX_OUTAGES; port++)
        outages_note(&outages, node(port), port);
    outages_note(&outages, node(0), 100);
    outages_note(&outages, node(MAX_OUTAGES), 100);
    for (uint16_t port = 0; port <= MAX_OUTAGES; port++)
        assert_int_equal(outages_include(&outages, node(port), 100), port != 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_outage_lasts_until_it_is_cleared_or_old),
        cmocka_unit_test(a_full_table_forgets_the_oldest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
