#include "proxy/ops/sections.h"

#include "proxy/ops/assign.h"
#include "proxy/ops/config_file.h"
#include "proxy/ops/memory.h"
#include "proxy/ops/units.h"

#include <strings.h>

struct route {
    struct rule match; /* only the name and the patterns count */
    const char *values[MAX_OPTIONS];
};

struct reader {
    struct settings *settings;
    struct sections *routes;
    struct route *route; /* NULL outside a route section */
    struct layer layer;
};

static bool on_section(void *context, char *title, struct problem *problem)
{
    struct reader *reader = context;
    struct sections *routes = reader->routes;
    reader->settings->config_has_content = true;
    reader->route = NULL;
    if (option_name_is(title, "amqp-dedup"))
        return true;
    size_t word = strcspn(title, " \t:.");
    if (word != strlen("route") || strncasecmp(title, "route", word) != 0)
        return problem_set(problem, "unknown section [%s]: use [route NAME] or [amqp-dedup]",
                           problem_quotable(title));
    const char *name = title + word + strspn(title + word, " \t:.");
    if (*name == '\0')
        return problem_set(problem, "a route needs a name: [route NAME]");
    for (size_t i = 0; i < routes->count; i++)
        if (strcmp(routes->items[i].match.name, name) == 0)
            return problem_set(problem, "there is already a route named %s", name);
    if (routes->count == MAX_ROUTES)
        return problem_set(problem, "more than %d routes", MAX_ROUTES);

    routes->items = allocated(reallocarray(routes->items, routes->count + 1, sizeof(struct route)));
    reader->route = &routes->items[routes->count++];
    *reader->route = (struct route){.match.name = settings_keep(reader->settings, name)};
    return true;
}

static const char **pattern_named(struct rule *rule, const char *key)
{
    if (option_name_is(key, "vhost"))
        return &rule->vhost;
    if (option_name_is(key, "exchange"))
        return &rule->exchange;
    return option_name_is(key, "routing-key") ? &rule->routing_key : NULL;
}

/* As a glob, a binding's "orders.#" would silently match nothing. */
static bool has_topic_wildcard(const char *pattern)
{
    for (const char *at = strchr(pattern, '#'); at != NULL; at = strchr(at + 1, '#'))
        if ((at == pattern || at[-1] == '.') && (at[1] == '\0' || at[1] == '.'))
            return true;
    return false;
}

static bool set_twice(const char *key, struct problem *problem)
{
    return problem_set(problem, "%s is set twice", key);
}

static bool set_in_route(struct reader *reader, const char *key, const char *value,
                         struct problem *problem)
{
    struct route *route = reader->route;
    const char **slot = pattern_named(&route->match, key);
    /* An empty pattern could be meant to match anything, or only the empty name. */
    if (slot != NULL && value == NULL)
        return problem_set(problem, "%s is empty: write \"\" for the empty name, or * for any",
                           key);
    if (value == NULL)
        value = "";
    if (slot != NULL && has_topic_wildcard(value))
        return problem_set(problem,
                           "%s takes a glob, not a topic pattern: * matches anything, "
                           "and [#] matches the sign itself",
                           key);
    if (slot == NULL) {
        const struct option_spec *option = option_find(key);
        if (option == NULL)
            return problem_set(problem, "unknown key \"%s\"", problem_quotable(key));
        if (!(option->traits & OPTION_ROUTE))
            return problem_set(problem, "a route can't set %s: move it above the first route", key);
        struct rule trial = {0};
        if (!assign_to_rule(reader->settings, &trial, option, value, problem))
            return false;
        slot = &route->values[option - options];
    }
    if (*slot != NULL)
        return set_twice(key, problem);
    *slot = settings_keep(reader->settings, value);
    return true;
}

static bool on_entry(void *context, const char *key, const char *value, struct problem *problem)
{
    struct reader *reader = context;
    reader->settings->config_has_content = true;
    if (reader->route != NULL)
        return set_in_route(reader, key, value, problem);
    if (pattern_named(&reader->settings->defaults, key) != NULL)
        return problem_set(problem, "%s belongs in a [route NAME] section", key);
    const struct option_spec *option = option_find(key);
    if (option == NULL || option->traits & OPTION_NO_FILE)
        return problem_set(problem, "unknown key \"%s\"", problem_quotable(key));
    if (reader->layer.set[option - options] && !option->type->repeats)
        return set_twice(key, problem);
    return assign(reader->settings, &reader->layer, option, option->name,
                  value != NULL ? value : "", problem);
}

bool sections_read(struct sections *routes, struct settings *settings, const char *path,
                   struct problem *problem)
{
    struct reader reader = {.settings = settings, .routes = routes};
    return config_file_read(path, (struct config_handlers){on_section, on_entry, &reader}, problem);
}

static bool make_rule(struct rule *rule, const struct route *route, struct settings *settings,
                      struct problem *problem)
{
    *rule = settings->defaults;
    rule->name = route->match.name;
    rule->vhost = route->match.vhost;
    rule->exchange = route->match.exchange;
    rule->routing_key = route->match.routing_key;
    for (size_t i = 0; i < option_count; i++)
        if (route->values[i] != NULL &&
            !assign_to_rule(settings, rule, &options[i], route->values[i], problem))
            return false;
    return true;
}

bool sections_make_rules(const struct sections *routes, struct settings *settings,
                         struct problem *problem)
{
    settings->rules = allocate((routes->count + 1) * sizeof(struct rule));
    for (size_t i = 0; i < routes->count; i++)
        if (!make_rule(&settings->rules[i], &routes->items[i], settings, problem))
            return false;
    settings->rules[routes->count] = settings->defaults;
    settings->policy.rules = settings->rules;
    settings->policy.rule_count = routes->count + 1;

    struct id_source sources[POLICY_MAX_ID_SOURCES + 1];
    if (policy_id_sources(&settings->policy, sources, COUNT_OF(sources)) > POLICY_MAX_ID_SOURCES)
        return problem_set(problem, "%s: more than %d different id sources, counting the default",
                           settings->config, POLICY_MAX_ID_SOURCES);
    return true;
}

void sections_free(struct sections *routes)
{
    free(routes->items);
}

static void append(struct problem *description, const char *before, const char *value,
                   const char *after)
{
    if (value != NULL)
        problem_set(description, "%s%s%s%s", description->text, before, value, after);
}

void rule_describe(const struct rule *rule, struct problem *description)
{
    description->text[0] = '\0';
    append(description, "vhost=\"", rule->vhost, "\" ");
    append(description, "exchange=\"", rule->exchange, "\" ");
    append(description, "routing-key=\"", rule->routing_key, "\" ");
    append(description, "mode=", mode_names[rule->mode], "");
    append(description, " window=", format_duration(rule->window_ms).text, "");
    append(description, " id=", id_kind_names[rule->id.kind], "");
    append(description, ":", rule->id.header, "");
    append(description, " scope=", rule->scope == 0 ? "none" : "", "");
    for (unsigned bit = 0; scope_part_names[bit] != NULL; bit++)
        if (rule->scope & 1U << bit)
            append(description, "", scope_part_names[bit], rule->scope >> bit > 1 ? "," : "");
    append(description, " republish=", rule->drop_republishes ? "drop" : "pass", "");
    append(description, " ttl-header=", rule->ttl_header, "");
}
