/* OpenSSL's settings for one side, made from certificate files. */
#ifndef PROXY_NET_TLS_CONTEXT_H
#define PROXY_NET_TLS_CONTEXT_H

#include "proxy/net/server.h"

#include <openssl/ssl.h>

enum tls_role {
    TLS_LISTENER,
    TLS_UPSTREAM
};

/* NULL, with the option, the file and the cause in `error`. */
SSL_CTX *tls_context_load(enum tls_role role, const struct tls_files *files, char *error,
                          size_t error_size);

/* The peer's certificate must be for this name or address. A name is also sent as SNI. */
bool tls_expect_host(SSL *ssl, const char *host);

/* Why the last call on `ssl` failed. Empties OpenSSL's error queue. */
void tls_describe_failure(const SSL *ssl, char *text, size_t size);

#endif
