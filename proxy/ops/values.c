#include "proxy/ops/values.h"

#include "proxy/ops/options.h"
#include "proxy/ops/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

const char *const id_kind_names[] = {"message-id", "correlation-id", "header", "body", NULL};
const char *const scope_part_names[] = {"user",        "vhost",   "exchange",
                                        "routing-key", "headers", NULL};

char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

static bool number(const struct value *value, bool (*parse)(const char *, uint64_t *),
                   struct quantity (*format)(uint64_t), const char *kind, struct problem *takes)
{
    uint64_t *field = value->field;
    if (parse(value->text, field) && *field >= value->type->min && *field <= value->type->max)
        return true;
    return problem_set(takes, "%s, from %s to %s", kind, format(value->type->min).text,
                       format(value->type->max).text);
}

bool value_duration(const struct value *value, struct problem *takes)
{
    return number(value, parse_duration, format_duration,
                  "a duration with units (ms, s, m, h, d), such as 90s or 1h30m", takes);
}

bool value_size(const struct value *value, struct problem *takes)
{
    return number(value, parse_size, format_size, "a size in B, KiB, MiB or GiB", takes);
}

bool value_count(const struct value *value, struct problem *takes)
{
    return number(value, parse_count, format_count, "a whole number in plain digits", takes);
}

/* -1 if it is none of them. */
static int find_choice(const char *text, const char *const *choices)
{
    for (int i = 0; choices[i] != NULL; i++)
        if (option_name_is(text, choices[i]))
            return i;
    return -1;
}

bool value_choice(const struct value *value, struct problem *takes)
{
    const char *const *choices = value->type->choices;
    int choice = find_choice(value->text, choices);
    if (choice >= 0) {
        *(unsigned *)value->field = (unsigned)choice;
        return true;
    }
    problem_set(takes, "%s", choices[0]);
    for (size_t i = 1; choices[i] != NULL; i++)
        problem_set(takes, "%s%s%s", takes->text, choices[i + 1] ? ", " : " or ", choices[i]);
    return false;
}

bool value_republish(const struct value *value, struct problem *takes)
{
    bool drop = option_name_is(value->text, "drop");
    *(bool *)value->field = drop;
    return drop || option_name_is(value->text, "pass") || problem_set(takes, "pass or drop");
}

bool value_id_source(const struct value *value, struct problem *takes)
{
    char *header = value->text;
    int kind = find_choice(trim(strsep(&header, ":")), id_kind_names);
    if (header != NULL)
        header = trim(header);
    bool named = header != NULL && *header != '\0' && strlen(header) <= NAME_MAX_BYTES;
    if (kind < 0 || (kind == ID_HEADER ? !named : header != NULL))
        return problem_set(takes, "message-id, correlation-id, header:NAME or body");
    *(struct id_source *)value->field = (struct id_source){(enum id_kind)kind, header};
    return true;
}

bool value_scope(const struct value *value, struct problem *takes)
{
    unsigned *scope = value->field;
    *scope = 0;
    if (option_name_is(value->text, "none"))
        return true;
    for (char *rest = value->text; rest != NULL;) {
        int part = find_choice(trim(strsep(&rest, ",")), scope_part_names);
        if (part < 0)
            return problem_set(takes, "none, or a list with commas of user, vhost, exchange, "
                                      "routing-key and headers");
        *scope |= 1U << part;
    }
    return true;
}

bool value_string(const struct value *value, struct problem *takes)
{
    size_t length = strlen(value->text);
    if (length < value->type->min || length > value->type->max)
        return problem_set(takes, "text of %" PRIu64 " to %" PRIu64 " bytes", value->type->min,
                           value->type->max);
    *(const char **)value->field = length > 0 ? value->text : NULL;
    return true;
}

bool value_queue_patterns(const struct value *value, struct problem *takes)
{
    size_t *count = value->field;
    for (char *rest = value->text; rest != NULL;) {
        const char *pattern = trim(strsep(&rest, ","));
        if (*pattern == '\0')
            continue;
        if (*count == MAX_QUEUE_PATTERNS)
            return problem_set(takes, "at most %d patterns", MAX_QUEUE_PATTERNS);
        value->settings->queue_patterns[(*count)++] = pattern;
    }
    return true;
}
