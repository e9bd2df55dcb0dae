/* The exchanges known to route by headers, in a file beside the store. A client need not declare
 * them again after a restart, and without them messages for different queues would count as
 * duplicates. */
#ifndef PROXY_OPS_HEADER_EXCHANGES_H
#define PROXY_OPS_HEADER_EXCHANGES_H

#include "proxy/core/engine.h"

/* The file's path. The caller frees it. */
char *header_exchanges_path(const char *directory);

void header_exchanges_load(const char *path, struct engine *engine);
void header_exchanges_append(const char *path, struct store_key key);

#endif
