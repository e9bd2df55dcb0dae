/* What the operator asked for. Flags beat the environment, which beats the file. */
#ifndef PROXY_OPS_SETTINGS_H
#define PROXY_OPS_SETTINGS_H

#include "proxy/net/server.h"
#include "proxy/ops/log.h"
#include "proxy/ops/problem.h"
#include "store/shared/redis.h"

#define MAX_OPTIONS 48
#define MAX_UPSTREAMS 32
#define MAX_QUEUE_PATTERNS 256
#define MAX_ROUTES 1000

/* One option from the command line. */
struct flag {
    const struct option_spec *option;
    const char *value;
};

struct flags {
    struct flag *items;
    size_t count;
};

/* What an upstream URL holds besides the address. Only `check` uses it. */
struct login {
    const char *user; /* NULL if the URL names neither a user nor a vhost */
    const char *password;
    const char *vhost;
};

struct settings {
    struct policy policy;
    struct server_options server;
    struct shared_options shared; /* the URL is NULL if there is no shared store */
    struct login logins[MAX_UPSTREAMS];
    struct endpoint metrics; /* port 0 is off */
    const char *config;
    bool config_has_content; /* a key or a section */
    const char *store;
    uint64_t max_ids;
    enum log_format log_format;
    enum log_level log_level;
    struct rule defaults;

    /* What the fields above point to. */
    struct rule *rules;
    struct endpoint upstreams[MAX_UPSTREAMS];
    const char *queue_patterns[MAX_QUEUE_PATTERNS];
    struct kept_string *strings;
    const char *written[MAX_OPTIONS]; /* each option's last value, as it was given */
};

/* Reads the flags, the environment and the file. NULL if anything is wrong with them. */
struct settings *settings_load(struct flags flags, struct problem *problem);

/* The same, for a proxy that runs on `current`. */
struct settings *settings_reload(const struct settings *current, struct flags flags,
                                 struct problem *problem);
void settings_free(struct settings *settings);

/* A copy that lasts as long as the settings. */
char *settings_keep(struct settings *settings, const char *string);

/* Where a running proxy's store is. Reads the file only if it must. The caller frees it. */
char *settings_find_store(struct flags flags, struct problem *problem);

struct summary {
    char text[512];
};

/* The main settings in a few words, with no credentials. */
struct summary settings_summary(const struct settings *settings);

/* Warns of each option that differs, and that a reload can't apply. */
void settings_log_restart_needs(const struct settings *running, const struct settings *wanted);

/* Warns of AMQP_DEDUP_* variables that mean nothing. */
void settings_log_unknown_variables(void);

#endif
