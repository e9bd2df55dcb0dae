/* The running proxy: every layer, wired together, from start to stop. */
#ifndef PROXY_SERVICE_H
#define PROXY_SERVICE_H

#include "proxy/ops/settings.h"

/* Runs until SIGTERM or SIGINT, and returns the exit status. A reload reads `flags` again. */
int service_run(const struct settings *settings, struct flags flags, struct event_base *events,
                struct evdns_base *dns);

#endif
