/* /metrics, /healthz, /readyz and the status page. It changes nothing, and shows no ids. */
#ifndef PROXY_OPS_HTTP_H
#define PROXY_OPS_HTTP_H

#include "proxy/ops/problem.h"
#include "proxy/ops/snapshot.h"

struct http;

struct http *http_start(struct event_base *events, const struct endpoint *address,
                        struct snapshot_source source, struct problem *problem);
void http_free(struct http *http);

#endif
