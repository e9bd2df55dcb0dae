#include "proxy/net/profile.h"

#include "proxy/ops/memory.h"

static bool any_upstream_uses_tls(const struct server_options *options)
{
    for (size_t i = 0; i < options->upstream_count; i++)
        if (options->upstreams[i].tls)
            return true;
    return false;
}

static bool load_tls(struct profile *profile, const struct server_options *options, char *error,
                     size_t error_size)
{
    if (options->listener_tls.cert) {
        profile->listener_tls =
            tls_identity_new(TLS_LISTENER, &options->listener_tls, error, error_size);
        if (!profile->listener_tls)
            return false;
    }
    if (!any_upstream_uses_tls(options))
        return true;
    profile->upstream_tls =
        tls_identity_new(TLS_UPSTREAM, &options->upstream_tls, error, error_size);
    return profile->upstream_tls != NULL;
}

struct profile *profile_new(const struct server_options *options, char *error, size_t error_size)
{
    struct profile *profile =
        allocated(malloc(sizeof *profile + options->upstream_count * sizeof *profile->upstreams));
    *profile = (struct profile){
        .references = 1,
        .has_upstream_certificate = options->upstream_tls.cert != NULL,
        .proxy_protocol = options->proxy_protocol,
        .connect_timeout_ms = options->connect_timeout_ms,
        .drain_timeout_ms = options->drain_timeout_ms,
        .max_connections = options->max_connections,
        .upstream_count = options->upstream_count,
    };
    for (size_t i = 0; i < options->upstream_count; i++)
        profile->upstreams[i] = options->upstreams[i];
    if (load_tls(profile, options, error, error_size))
        return profile;
    profile_release(profile);
    return NULL;
}

struct profile *profile_retain(struct profile *profile)
{
    profile->references++;
    return profile;
}

void profile_release(struct profile *profile)
{
    if (!profile || --profile->references > 0)
        return;
    tls_identity_free(profile->listener_tls);
    tls_identity_free(profile->upstream_tls);
    free(profile);
}
