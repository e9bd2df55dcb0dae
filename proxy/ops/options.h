/* The table of options, behind the flags, the variables, the file and --help. */
#ifndef PROXY_OPS_OPTIONS_H
#define PROXY_OPS_OPTIONS_H

#include "proxy/ops/values.h"

#define VARIABLE_PREFIX "AMQP_DEDUP_"

enum option_trait {
    OPTION_ROUTE = 1,   /* a route section may set it; its field is in `defaults` */
    OPTION_RESTART = 2, /* a reload can't change it */
    OPTION_SECRET = 4,  /* no message repeats its value */
    OPTION_NO_FLAG = 8, /* a command line is there for anyone to read */
    OPTION_NO_FILE = 16
};

struct option_spec {
    const char *name;
    const char *placeholder;
    const char *default_value; /* or NULL */
    const char *help;
    const struct value_type *type;
    size_t offset; /* in struct settings */
    unsigned traits;
    const char *heading; /* on the first option of each group */
};

extern const struct option_spec options[];
extern const size_t option_count;

/* In the order of enum mode. */
extern const char *const mode_names[];

/* Whatever the letter case, and with '_' or ' ' for '-'. */
bool option_name_is(const char *written, const char *name);

/* NULL if there is none. */
const struct option_spec *option_find(const char *written);

struct variable_name {
    char text[64];
};

struct variable_name option_variable(const struct option_spec *option);

#endif
