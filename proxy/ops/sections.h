/* The meaning of the config file: options at the top, then route sections. */
#ifndef PROXY_OPS_SECTIONS_H
#define PROXY_OPS_SECTIONS_H

#include "proxy/ops/settings.h"

/* Routes as they were written. They become rules only when the options that they inherit are
 * final, which is after the environment and the flags. */
struct sections {
    struct route *items;
    size_t count;
};

/* Sets the file's options, and collects its routes. */
bool sections_read(struct sections *routes, struct settings *settings, const char *path,
                   struct problem *problem);

/* Sets the policy's rules: one for each route, then the defaults. */
bool sections_make_rules(const struct sections *routes, struct settings *settings,
                         struct problem *problem);

void sections_free(struct sections *routes);

/* Its patterns and settings, as the file would spell them. */
void rule_describe(const struct rule *rule, struct problem *description);

#endif
