/* The command line: a subcommand, its arguments, and flags that set options. */
#ifndef PROXY_OPS_COMMAND_LINE_H
#define PROXY_OPS_COMMAND_LINE_H

#include "proxy/ops/settings.h"

#include <jansson.h>
#include <stdio.h>

#define EXIT_USAGE 2

enum command {
    COMMAND_RUN,
    COMMAND_HELP,
    COMMAND_VERSION,
    COMMAND_CHECK,
    COMMAND_ADMIN
};

struct command_line {
    enum command command;
    struct flags flags;
    bool json;
    json_t *request; /* with COMMAND_ADMIN: "command", and perhaps "id" and parts of an address */
};

/* Free the result whether or not this succeeds. It points into `argv`. */
bool command_line_parse(struct command_line *line, int argc, char **argv, struct problem *problem);
void command_line_free(struct command_line *line);

void command_line_print_help(FILE *out);

#endif
