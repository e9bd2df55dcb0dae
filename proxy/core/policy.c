#include "proxy/core/policy.h"

#include <fnmatch.h>

static bool is_plain(char letter)
{
    return letter != '\0' && letter != '*' && letter != '?' && letter != '[' && letter != '\\';
}

static bool matches(const char *pattern, struct text text)
{
    if (pattern == NULL)
        return true;
    /* Most patterns begin with plain letters, and most rules fail there. */
    size_t at = 0;
    for (; is_plain(pattern[at]); at++) {
        if (at == text.size || text.bytes[at] != (uint8_t)pattern[at])
            return false;
    }

    if (pattern[at] == '\0')
        return at == text.size;
    if (pattern[at] == '*' && pattern[at + 1] == '\0')
        return true;

    /* A NUL would end the name early, and so match a pattern that the whole name doesn't. */
    char rest[NAME_MAX_BYTES + 1];
    size_t size = 0;
    for (size_t i = at; i < text.size && size < NAME_MAX_BYTES; i++)
        rest[size++] = (char)(text.bytes[i] == 0 ? 1 : text.bytes[i]);
    rest[size] = '\0';
    return fnmatch(pattern + at, rest, 0) == 0;
}

const struct rule *policy_rule(const struct policy *policy, const struct address *address)
{
    const struct rule *last = &policy->rules[policy->rule_count - 1];
    for (const struct rule *rule = policy->rules; rule < last; rule++) {
        if (matches(rule->routing_key, address->routing_key) &&
            matches(rule->exchange, address->exchange) && matches(rule->vhost, address->vhost))
            return rule;
    }
    return last;
}

bool policy_filters_queue(const struct policy *policy, struct text queue)
{
    for (size_t i = 0; i < policy->consume_queue_count; i++) {
        if (matches(policy->consume_queues[i], queue))
            return true;
    }
    return false;
}

uint64_t policy_longest_window_ms(const struct policy *policy)
{
    uint64_t longest = 0;
    for (size_t i = 0; i < policy->rule_count; i++) {
        if (policy->rules[i].window_ms > longest)
            longest = policy->rules[i].window_ms;
    }
    return longest;
}

bool id_source_equal(struct id_source a, struct id_source b)
{
    return a.kind == b.kind && (a.kind != ID_HEADER || strcmp(a.header, b.header) == 0);
}

size_t policy_id_sources(const struct policy *policy, struct id_source *sources, size_t room)
{
    size_t count = 0;
    for (size_t i = 0; i < policy->rule_count && count < room; i++) {
        const struct rule *rule = &policy->rules[i];
        size_t known = 0;
        while (known < count && !id_source_equal(sources[known], rule->id))
            known++;
        if (known == count)
            sources[count++] = rule->id;
    }
    return count;
}
