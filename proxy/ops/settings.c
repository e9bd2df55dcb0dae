#include "proxy/ops/settings.h"

#include "proxy/ops/assign.h"
#include "proxy/ops/memory.h"
#include "proxy/ops/sections.h"
#include "proxy/ops/units.h"

#include <stdio.h>
#include <unistd.h>

struct kept_string {
    struct kept_string *next;
    char text[];
};

char *settings_keep(struct settings *settings, const char *string)
{
    size_t size = strlen(string) + 1;
    struct kept_string *kept = allocate(sizeof *kept + size);
    kept->next = settings->strings;
    settings->strings = kept;
    return memcpy(kept->text, string, size);
}

void settings_free(struct settings *settings)
{
    if (settings == NULL)
        return;
    for (struct kept_string *kept = settings->strings, *next; kept != NULL; kept = next) {
        next = kept->next;
        free(kept);
    }
    free(settings->rules);
    free(settings);
}

/* Manifests often leave a variable empty to mean that it is not set. */
static const char *variable_value(const struct option_spec *option)
{
    const char *value = getenv(option_variable(option).text);
    return value != NULL && *value != '\0' ? value : NULL;
}

static const char *value_outside_file(struct flags flags, const char *name)
{
    const struct option_spec *option = option_find(name);
    for (size_t i = flags.count; i > 0; i--)
        if (flags.items[i - 1].option == option)
            return flags.items[i - 1].value;
    return variable_value(option);
}

static const char *default_value(const struct option_spec *option)
{
    return option->default_value;
}

static bool apply_each(struct settings *settings,
                       const char *(*value_of)(const struct option_spec *), struct problem *problem)
{
    struct layer layer = {0};
    for (const struct option_spec *option = options; option < options + option_count; option++) {
        const char *value = value_of(option);
        if (value != NULL &&
            !assign(settings, &layer, option, option_variable(option).text, value, problem))
            return false;
    }
    return true;
}

static bool apply_flags(struct settings *settings, struct flags flags, struct problem *problem)
{
    struct layer layer = {0};
    for (const struct flag *flag = flags.items; flag < flags.items + flags.count; flag++) {
        char label[64];
        snprintf(label, sizeof label, "--%s", flag->option->name);
        if (!assign(settings, &layer, flag->option, label, flag->value, problem))
            return false;
    }
    return true;
}

static bool check_combinations(const struct settings *settings, struct problem *problem)
{
    const struct tls_files *listener = &settings->server.listener_tls;
    const struct tls_files *upstream = &settings->server.upstream_tls;
    if (listener->cert == NULL && (listener->key != NULL || listener->ca != NULL))
        return problem_set(problem, "--tls-key and --tls-client-ca need --tls-cert");
    if (upstream->cert == NULL && upstream->key != NULL)
        return problem_set(problem, "--upstream-key needs --upstream-cert");
    return true;
}

struct settings *settings_load(struct flags flags, struct problem *problem)
{
    struct settings *settings = allocate(sizeof *settings);
    settings->defaults.name = "default";
    settings->server.upstreams = settings->upstreams;
    settings->policy.consume_queues = settings->queue_patterns;

    const char *file = value_outside_file(flags, "config");
    struct sections routes = {0};
    bool loaded =
        apply_each(settings, default_value, problem) &&
        (file == NULL || *file == '\0' || sections_read(&routes, settings, file, problem)) &&
        apply_each(settings, variable_value, problem) && apply_flags(settings, flags, problem) &&
        check_combinations(settings, problem) && sections_make_rules(&routes, settings, problem);
    sections_free(&routes);
    if (loaded)
        return settings;
    settings_free(settings);
    return NULL;
}

struct settings *settings_reload(const struct settings *current, struct flags flags,
                                 struct problem *problem)
{
    struct settings *settings = settings_load(flags, problem);
    if (settings == NULL || settings->config_has_content || !current->config_has_content)
        return settings;
    /* Most likely a failed write. The defaults would drop what a route had exempted. */
    problem_set(problem, "%s is now empty; to go back to the defaults, leave [amqp-dedup] in it",
                settings->config);
    settings_free(settings);
    return NULL;
}

char *settings_find_store(struct flags flags, struct problem *problem)
{
    const char *given = value_outside_file(flags, "store");
    if (given != NULL)
        return allocated(strdup(given));
    struct settings *settings = settings_load(flags, problem);
    char *store = settings != NULL ? allocated(strdup(settings->store)) : NULL;
    settings_free(settings);
    return store;
}

struct summary settings_summary(const struct settings *settings)
{
    struct summary summary;
    size_t routes = settings->policy.rule_count - 1;
    snprintf(summary.text, sizeof summary.text, "upstream %s%s, mode %s, window %s, %zu route%s",
             endpoint_name(&settings->upstreams[0]).text,
             settings->server.upstream_count > 1 ? " and others" : "",
             mode_names[settings->defaults.mode],
             format_duration(settings->defaults.window_ms).text, routes, routes == 1 ? "" : "s");
    return summary;
}

void settings_log_restart_needs(const struct settings *running, const struct settings *wanted)
{
    for (size_t i = 0; i < option_count; i++) {
        const char *before = running->written[i] != NULL ? running->written[i] : "";
        const char *after = wanted->written[i] != NULL ? wanted->written[i] : "";
        if (options[i].traits & OPTION_RESTART && strcmp(before, after) != 0)
            log_line(LOG_LEVEL_WARNING, "%s has changed, and needs a restart to take effect",
                     options[i].name);
    }
}

/* Kubernetes sets NAME_SERVICE_HOST, NAME_PORT and the like for each Service in the namespace. */
static bool is_service_link(const char *name)
{
    return strstr(name, "_SERVICE_HOST") != NULL || strstr(name, "_PORT") != NULL;
}

void settings_log_unknown_variables(void)
{
    for (char **entry = environ; *entry != NULL; entry++) {
        if (!text_starts_with(text_of(*entry), VARIABLE_PREFIX))
            continue;
        char *name = allocated(strndup(*entry, strcspn(*entry, "=")));
        const struct option_spec *option = option_find(name + strlen(VARIABLE_PREFIX));
        bool known = option != NULL && strcmp(name, option_variable(option).text) == 0;
        if (!known && !is_service_link(name))
            log_line(LOG_LEVEL_WARNING, "ignoring %s: there is no such option", name);
        free(name);
    }
}
