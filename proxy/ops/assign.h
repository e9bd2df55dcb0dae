/* Giving an option its value, wherever the value came from. */
#ifndef PROXY_OPS_ASSIGN_H
#define PROXY_OPS_ASSIGN_H

#include "proxy/ops/options.h"

/* The options that one source has set so far. A list replaces that of a weaker source. */
struct layer {
    bool set[MAX_OPTIONS];
};

/* `label` is the option as its source spells it. */
bool assign(struct settings *settings, struct layer *layer, const struct option_spec *option,
            const char *label, const char *text, struct problem *problem);

/* For an option with OPTION_ROUTE. */
bool assign_to_rule(struct settings *settings, struct rule *rule, const struct option_spec *option,
                    const char *text, struct problem *problem);

#endif
