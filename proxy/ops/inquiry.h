/* `explain` and `forget`: looking for an id in both stores. */
#ifndef PROXY_OPS_INQUIRY_H
#define PROXY_OPS_INQUIRY_H

#include "proxy/ops/admin.h"

/* Calls `done` exactly once, perhaps before it returns. `done` takes over the answer. */
void inquiry_start(const struct admin_target *target, const json_t *request, bool forget,
                   void (*done)(void *context, json_t *answer), void *context);

#endif
