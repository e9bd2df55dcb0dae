#include "proxy/ops/units.h"
#include "tests/unit/ops/support.h"

static void the_defaults_are_those_of_the_contract(void **state)
{
    (void)state;
    struct settings *settings = load_good_file("", NULL);
    assert_string_equal(settings->server.listen.host, "127.0.0.1");
    assert_int_equal(settings->server.listen.port, 5673);
    assert_int_equal(settings->server.upstream_count, 1);
    assert_int_equal(settings->server.upstreams[0].port, 5672);
    assert_int_equal(settings->max_ids, 10000000);
    assert_int_equal(settings->policy.rule_count, 1);
    const struct rule *rule = settings->policy.rules;
    assert_int_equal(rule->mode, MODE_DROP);
    assert_int_equal(rule->window_ms, 10 * MINUTE_MS);
    assert_int_equal(rule->id.kind, ID_MESSAGE_ID);
    assert_int_equal(rule->scope, SCOPE_DEFAULT);
    assert_false(rule->drop_republishes);
    settings_free(settings);
}

static void flags_beat_variables_which_beat_the_file(void **state)
{
    (void)state;
    setenv("AMQP_DEDUP_WINDOW", "2s", 1);
    setenv("AMQP_DEDUP_MAX_IDS", "2", 1);
    setenv("AMQP_DEDUP_MODE", "", 1);
    struct settings *settings = load_good_file("window=1s\nmax-ids=1\nmode=off", "--window=3s");
    clearenv();
    assert_int_equal(settings->policy.rules->window_ms, 3000);
    assert_int_equal(settings->max_ids, 2);
    assert_int_equal(settings->policy.rules->mode, MODE_OFF);
    settings_free(settings);
}

static void a_list_adds_up_in_one_source_and_replaces_a_weaker_one(void **state)
{
    (void)state;
    struct settings *settings =
        load_good_file("upstream = amqp://u:p,w@a, AMQPS://[::1]/v\nupstream = amqp://c:1/\n"
                       "consume-queues = a, b",
                       "--consume-queues=c*");
    const struct endpoint *upstreams = settings->server.upstreams;
    assert_int_equal(settings->server.upstream_count, 3);
    assert_string_equal(settings->logins[0].password, "p,w");
    assert_string_equal(upstreams[1].host, "::1");
    assert_true(upstreams[1].tls && upstreams[1].port == 5671);
    assert_string_equal(settings->logins[1].vhost, "v");
    assert_true(!upstreams[2].tls && upstreams[2].port == 1);
    assert_null(settings->logins[2].user);
    assert_int_equal(settings->policy.consume_queue_count, 1);
    assert_string_equal(settings->policy.consume_queues[0], "c*");
    settings_free(settings);
}

static void an_empty_value_turns_an_optional_setting_off(void **state)
{
    (void)state;
    struct settings *settings = load_good_file("bypass-header =\nmetrics = off", NULL);
    assert_null(settings->policy.bypass_header);
    assert_int_equal(settings->metrics.port, 0);
    settings_free(settings);
}

static void a_refusal_names_the_option_and_what_it_takes(void **state)
{
    (void)state;
    static char *const cases[][2] = {
        {"--window=600", "--window takes a duration with units (ms, s, m, h, d)"},
        {"--window=0s", "from 1ms to 365d; got \"0s\""},
        {"--window", "--window needs a value"},
        {"--win=1s", "unknown option --win"},
        {"--max-ids=0", "--max-ids takes a whole number"},
        {"--max-frame=1KiB", "from 4KiB to 1GiB"},
        {"--mode=dry", "--mode takes drop, observe or off"},
        {"--id=header:", "header:NAME"},
        {"--id=body:x", "header:NAME"},
        {"--scope=", "--scope takes none, or a list"},
        {"--scope=user,queue", "routing-key and headers"},
        {"--republish=yes", "pass or drop"},
        {"--listen=5673", "HOST:PORT"},
        {"--listen=::1:5673", "[::1]:5673"},
        {"--listen=host:65536", "HOST:PORT"},
        {"--upstream=rabbit:5672", "amqp://HOST[:PORT]"},
        {"--upstream=amqp://:5672", "amqp://HOST[:PORT]"},
        {"--upstream=amqp://", "amqp://HOST[:PORT]"},
        {"--upstream=amqp://a,b", "amqp://HOST[:PORT]"},
        {"--store=", "--store takes text of 1 to"},
        {"--tls-client-ca=ca.pem", "need --tls-cert"},
        {"--upstream-key=key.pem", "needs --upstream-cert"},
        {"--queue=q", "only for explain and forget"},
        {"--json", "--log-format json"},
        {"explain", "explain needs an id"},
        {"stat", "unknown command"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct problem problem;
        assert_null(load_words(WORDS(cases[i][0]), &problem));
        assert_contains(problem.text, cases[i][1]);
    }
}

static void no_refusal_repeats_a_password(void **state)
{
    (void)state;
    static char *const words[] = {"--upstream=amqp://u:hunter2@host:port",
                                  "--upstream=amqp://u:hunter2",
                                  "--upstrem=amqp://u:hunter2@host",
                                  "--listen=amqp://u:hunter2@host",
                                  "--shared-store=http://:hunter2@host",
                                  "--shared-store-password=hunter2",
                                  "amqp://u:hunter2@host",
                                  "--config=amqp://u:hunter2@host"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        struct problem problem;
        assert_null(load_words(WORDS(words[i]), &problem));
        assert_null(strstr(problem.text, "hunter2"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_defaults_are_those_of_the_contract),
        cmocka_unit_test(flags_beat_variables_which_beat_the_file),
        cmocka_unit_test(a_list_adds_up_in_one_source_and_replaces_a_weaker_one),
        cmocka_unit_test(an_empty_value_turns_an_optional_setting_off),
        cmocka_unit_test(a_refusal_names_the_option_and_what_it_takes),
        cmocka_unit_test(no_refusal_repeats_a_password),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
