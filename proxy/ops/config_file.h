/* The INI file's syntax: sections, keys and values, with their line numbers. */
#ifndef PROXY_OPS_CONFIG_FILE_H
#define PROXY_OPS_CONFIG_FILE_H

#include "proxy/ops/problem.h"

#define CONFIG_MAX_LINE 8192
#define CONFIG_MAX_BYTES (1024 * 1024)

/* Either may refuse, and say why. Texts are trimmed, unquoted, and last only for the call.
 * A value that was left out is NULL. */
struct config_handlers {
    bool (*section)(void *context, char *name, struct problem *problem);
    bool (*entry)(void *context, const char *key, const char *value, struct problem *problem);
    void *context;
};

/* Stops at the first problem, and puts the file and line before it. */
bool config_file_read(const char *path, struct config_handlers handlers, struct problem *problem);

#endif
