#include "proxy/ops/assign.h"

#include "proxy/ops/memory.h"

static bool parse_into(void *field, struct settings *settings, const struct option_spec *option,
                       const char *label, const char *text, struct problem *problem)
{
    struct value value = {option->type, settings, trim(settings_keep(settings, text)), field};
    struct problem takes;
    if (option->type->parse(&value, &takes))
        return true;
    if (option->traits & OPTION_SECRET)
        return problem_set(problem, "%s takes %s", label, takes.text);
    return problem_set(problem, "%s takes %s; got \"%s\"", label, takes.text,
                       problem_quotable(text));
}

bool assign(struct settings *settings, struct layer *layer, const struct option_spec *option,
            const char *label, const char *text, struct problem *problem)
{
    size_t index = (size_t)(option - options);
    void *field = (char *)settings + option->offset;
    if (option->type->repeats && !layer->set[index])
        *(size_t *)field = 0;
    layer->set[index] = true;
    settings->written[index] = settings_keep(settings, text);
    return parse_into(field, settings, option, label, text, problem);
}

bool assign_to_rule(struct settings *settings, struct rule *rule, const struct option_spec *option,
                    const char *text, struct problem *problem)
{
    void *field = (char *)rule + (option->offset - offsetof(struct settings, defaults));
    return parse_into(field, settings, option, option->name, text, problem);
}
