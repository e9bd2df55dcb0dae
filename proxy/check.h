/* `amqp-dedup check`: tries what the settings name, and changes nothing. */
#ifndef PROXY_CHECK_H
#define PROXY_CHECK_H

#include "proxy/ops/settings.h"

struct event_base;
struct evdns_base;

/* Prints a line for each thing that it tried. Returns the exit status. */
int check_run(const struct settings *settings, struct event_base *events, struct evdns_base *dns);

/* Either way, `finding` says how far it got. */
bool check_broker(const struct settings *settings, size_t upstream, struct problem *finding);

#endif
