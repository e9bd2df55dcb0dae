#include "proxy/ops/config_file.h"
#include "proxy/ops/sections.h"
#include "tests/unit/ops/support.h"

static void assert_rule(const struct rule *rule, const char *expected)
{
    struct problem description;
    rule_describe(rule, &description);
    assert_string_equal(description.text, expected);
}

static void assert_refused(const char *text, size_t size, const char *expected)
{
    struct problem problem;
    assert_null(load_file(text, size, NULL, &problem));
    assert_contains(problem.text, expected);
}

static void routes_keep_their_order_and_inherit_the_final_options(void **state)
{
    (void)state;
    struct settings *settings = load_good_file(
        "scope = vhost\nwindow = 1s\n"
        "[route b]\nexchange = \"\"\nid = header:X-Id\nrepublish = drop\nttl-header = ttl\n"
        "[route a]\nvhost = v*\nwindow = 3s\nscope = none\n"
        "[route empty]\n"
        "[amqp-dedup]\nmode = observe\n",
        "--window=2s");
    const struct rule *rules = settings->policy.rules;
    assert_int_equal(settings->policy.rule_count, 4);
    assert_rule(&rules[0], "exchange=\"\" mode=observe window=2s id=header:X-Id scope=vhost "
                           "republish=drop ttl-header=ttl");
    assert_rule(&rules[1], "vhost=\"v*\" mode=observe window=3s id=message-id scope=none "
                           "republish=pass");
    assert_string_equal(rules[2].name, "empty");
    assert_rule(&rules[3], "mode=observe window=2s id=message-id scope=vhost republish=pass");
    settings_free(settings);
}

static void a_file_as_people_type_it_means_the_same(void **state)
{
    (void)state;
    static const char *const files[] = {
        "[route a]\nrouting-key = Key.*\nwindow = 90s\nmode = off\n",
        "\xef\xbb\xbf[route a]\r\nrouting-key = Key.*\r\n\r\nwindow = 90s\r\nmode = off",
        "[ ROUTE  a ]\nROUTING_KEY=Key.*\nWindow=90S\nMode=OFF\n",
        "  [route:a] ; why\n  routing-key: 'Key.*'\n\twindow = 1m 30s  \n    mode = \"off\"\n",
        "# why\n[route.a]\n; why\nrouting key = Key.* # why\nwindow = 90s ; why\nmode = off\n\n",
        "[route a]\nrouting-key =\xc2\xa0Key.*\xc2\xa0\nwindow = 90s\nmode = off\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct settings *settings = load_good_file(files[i], NULL);
        assert_string_equal(settings->policy.rules->name, "a");
        assert_rule(settings->policy.rules,
                    "routing-key=\"Key.*\" mode=off window=1m30s "
                    "id=message-id scope=user,vhost,exchange,routing-key republish=pass");
        settings_free(settings);
    }
}

static void an_error_names_the_line_and_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\n\nwindow = 10\n", ":3: window takes a duration"},
        {"[route a]\n\nmode = maybe\n", ":3: mode takes drop, observe or off; got \"maybe\""},
        {"windw = 1s\nmode = ?", ":1: unknown key \"windw\""},
        {"config = other.ini", ":1: unknown key"},
        {"mode = off\nwindow\nmode = ?", ":2: expected KEY = VALUE"},
        {"window = 1s\nWINDOW = 2s", ":2: WINDOW is set twice"},
        {"[route a]\nvhost = a\nvhost = b", ":3: vhost is set twice"},
        {"[route a]\n[route a]", ":2: there is already a route named a"},
        {"[route]", ":1: a route needs a name"},
        {"[routes]", ":1: unknown section [routes]"},
        {"[route a", ":1: a section's line"},
        {"[route a] mode = off", ":1: a section's line"},
        {"exchange = a", ":1: exchange belongs in a [route NAME] section"},
        {"[route a]\nmax-ids = 5", ":2: a route can't set max-ids"},
        {"[route a]\nrouting-key = orders.#", ":2: routing-key takes a glob"},
        {"[route a]\nrouting-key = #", ":2: routing-key takes a glob"},
        {"[route a]\nrouting-key = #.eu", ":2: routing-key takes a glob"},
        {"[route a]\nexchange = ; to do", ":2: exchange is empty"},
        {"[route a]\nexchange = \"a ;b\"", ":2: the value's quote is not closed"},
        {"[route a]\nexchange = “orders”", ":2: curly quotes"},
        {"mode = off\rwindow = 1s\r", ":1: a lone CR"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
    assert_refused("\xff\xfem\0o\0", 6, "save the file as UTF-8");
}

/* The caller frees it. */
static char *many_routes(int count, int id_sources)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    /* Names that differ only past the length at which inih cuts them. */
    for (int i = 0; i < count; i++)
        fprintf(out, "[route %080d]\nid = header:h%d\n", i, i % id_sources);
    fclose(out);
    return text;
}

static void the_limits_on_routes_and_id_sources_are_exact(void **state)
{
    (void)state;
    char *text = many_routes(MAX_ROUTES, POLICY_MAX_ID_SOURCES - 1);
    struct settings *settings = load_good_file(text, NULL);
    assert_int_equal(settings->policy.rule_count, MAX_ROUTES + 1);
    settings_free(settings);
    free(text);
    text = many_routes(MAX_ROUTES + 1, 1);
    assert_refused(text, strlen(text), ":2001: more than 1000 routes");
    free(text);
    text = many_routes(POLICY_MAX_ID_SOURCES, POLICY_MAX_ID_SOURCES);
    assert_refused(text, strlen(text), "more than 8 different id sources");
    free(text);
}

static void a_long_line_is_read_whole_or_refused(void **state)
{
    (void)state;
    static char text[CONFIG_MAX_BYTES + 1];
    snprintf(text, sizeof text, "consume-queues=%0*d", CONFIG_MAX_LINE - 15, 7);
    struct settings *settings = load_good_file(text, NULL);
    assert_int_equal(strlen(settings->policy.consume_queues[0]), CONFIG_MAX_LINE - 15);
    settings_free(settings);
    memset(text, 'a', sizeof text);
    assert_refused(text, CONFIG_MAX_LINE + 1, ":1: the line is over 8192 bytes");
    memset(text, '\n', sizeof text);
    assert_refused(text, sizeof text, "the file is over 1MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(routes_keep_their_order_and_inherit_the_final_options),
        cmocka_unit_test(a_file_as_people_type_it_means_the_same),
        cmocka_unit_test(an_error_names_the_line_and_the_cause),
        cmocka_unit_test(the_limits_on_routes_and_id_sources_are_exact),
        cmocka_unit_test(a_long_line_is_read_whole_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
