/* One side's certificate files, loaded again whenever they change. */
#ifndef PROXY_NET_TLS_IDENTITY_H
#define PROXY_NET_TLS_IDENTITY_H

#include "proxy/net/tls_context.h"

struct tls_identity;

/* NULL, with the cause in `error`. */
struct tls_identity *tls_identity_new(enum tls_role role, const struct tls_files *files,
                                      char *error, size_t error_size);

/* Sessions already made go on working. */
void tls_identity_free(struct tls_identity *identity);

/* A new session, from the latest files that made a usable set. */
SSL *tls_identity_session(struct tls_identity *identity);

#endif
