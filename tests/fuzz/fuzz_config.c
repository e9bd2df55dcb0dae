/* The input is a --config file. It must give either a policy that the core can rely on, or a
 * message. Loading settings opens no other file and no socket. */
#include "proxy/ops/options.h"
#include "proxy/ops/settings.h"

#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void check_policy(const struct policy *policy)
{
    assert(policy->rule_count > 0);
    const struct rule *last = &policy->rules[policy->rule_count - 1];
    assert(!last->vhost && !last->exchange && !last->routing_key);
    for (const struct rule *rule = policy->rules; rule <= last; rule++) {
        assert(rule->window_ms > 0 && rule->window_ms <= policy_longest_window_ms(policy));
        assert(rule->id.kind != ID_HEADER ||
               (rule->id.header[0] != '\0' && strlen(rule->id.header) <= NAME_MAX_BYTES));
    }
    struct id_source sources[POLICY_MAX_ID_SOURCES + 1];
    assert(policy_id_sources(policy, sources, POLICY_MAX_ID_SOURCES + 1) <= POLICY_MAX_ID_SOURCES);
    struct address address = {text_of("app"), text_of("/"), text_of("orders"), text_of("a.b")};
    assert(policy_rule(policy, &address) != NULL);
    assert(!policy_filters_queue(policy, text_of("work")) || policy->consume_queue_count > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int file = memfd_create("config", 0);
    assert(file >= 0);
    ssize_t written = write(file, data, size);
    assert(written == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);

    struct flag flag = {option_find("config"), path};
    struct problem problem = {{0}};
    struct settings *settings = settings_load((struct flags){&flag, 1}, &problem);
    if (settings) {
        check_policy(&settings->policy);
        assert(settings_summary(settings).text[0] != '\0');
    } else {
        assert(problem.text[0] != '\0');
    }
    settings_free(settings);
    close(file);
    return 0;
}
