#include "tests/unit/net/testing.h"

static void addresses_have_one_written_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"192.0.2.1", "192.0.2.1:5672"},
        {"::ffff:192.0.2.1", "192.0.2.1:5672"},
        {"2001:DB8:0::1", "[2001:db8::1]:5672"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        union socket_address address = at(cases[i][0], 5672);
        assert_string_equal(address_format(&address).text, cases[i][1]);
    }
    union socket_address unused;
    assert_false(address_parse("localhost", 5672, &unused));
}

static void loopback_is_known_in_every_spelling(void **state)
{
    (void)state;
    static const struct {
        const char *host;
        bool loopback;
    } cases[] = {
        {"127.0.0.1", true},    {"127.255.0.9", true},       {"::1", true},
        {"0.0.0.0", true},      {"::ffff:127.0.0.1", true},  {"::", true},
        {"128.0.0.1", false},   {"::ffff:192.0.2.1", false}, {"1.0.0.127", false},
        {"2001:db8::1", false}, {"::127.0.0.1", false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        union socket_address address = at(cases[i].host, 1);
        if (address_is_loopback(&address) != cases[i].loopback)
            fail_msg("%s", cases[i].host);
    }
}

static void a_listener_is_reached_only_where_it_is_bound(void **state)
{
    (void)state;
    static const struct {
        const char *target, *bound;
        bool reaches;
    } cases[] = {
        {"127.0.0.1", "127.0.0.1", true},  {"::ffff:127.0.0.1", "127.0.0.1", true},
        {"0.0.0.0", "127.0.0.1", true},    {"::", "::1", true},
        {"127.0.0.2", "0.0.0.0", true},    {"127.0.0.2", "::", true},
        {"127.0.0.2", "127.0.0.1", false}, {"::1", "0.0.0.0", false},
        {"::1", "127.0.0.1", false},       {"203.0.113.77", "0.0.0.0", false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        union socket_address bound = at(cases[i].bound, 5672);
        union socket_address target = at(cases[i].target, 5672);
        union socket_address other_port = at(cases[i].target, 5673);
        if (address_reaches(&target, &bound) != cases[i].reaches)
            fail_msg("%s to %s", cases[i].target, cases[i].bound);
        assert_false(address_reaches(&other_port, &bound));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_have_one_written_form),
        cmocka_unit_test(loopback_is_known_in_every_spelling),
        cmocka_unit_test(a_listener_is_reached_only_where_it_is_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
