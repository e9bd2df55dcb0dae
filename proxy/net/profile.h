/* The options in force, with their TLS files loaded. A connection that is being set up keeps the
 * profile it started with across a reload. */
#ifndef PROXY_NET_PROFILE_H
#define PROXY_NET_PROFILE_H

#include "proxy/net/tls_identity.h"

struct profile {
    size_t references;
    struct tls_identity *listener_tls; /* or NULL */
    struct tls_identity *upstream_tls; /* NULL if no upstream uses TLS */
    bool has_upstream_certificate;
    enum proxy_protocol proxy_protocol;
    uint64_t connect_timeout_ms;
    uint64_t drain_timeout_ms;
    uint64_t max_connections;
    size_t upstream_count;
    struct endpoint upstreams[];
};

/* NULL, with the cause in `error`. */
struct profile *profile_new(const struct server_options *options, char *error, size_t error_size);

struct profile *profile_retain(struct profile *profile);
void profile_release(struct profile *profile);

#endif
