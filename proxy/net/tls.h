/* TLS over one socket, many records to a system call.
 *
 * Plain text counts as written once it is encrypted. Records that the socket won't take wait in a
 * backlog, and nothing more is encrypted until it is empty. So OpenSSL never has to repeat a write,
 * and the caller's unsent bytes are free to move. */
#ifndef PROXY_NET_TLS_H
#define PROXY_NET_TLS_H

#include "proxy/net/tcp.h"

#include <openssl/ssl.h>

struct tls;

/* Only this many sessions, the latest to start work, keep OpenSSL's record buffers. So a busy one
 * allocates nothing, and idle ones cost little. */
#define TLS_WARM_SESSIONS 16

/* Buffers that all sessions use in turn, so that an idle one holds none. */
struct tls_scratch;
struct tls_scratch *tls_scratch_new(void);
void tls_scratch_free(struct tls_scratch *scratch);

/* Takes over `ssl`, but not `fd`. */
struct tls *tls_new(struct tls_scratch *scratch, SSL *ssl, int fd);
void tls_free(struct tls *tls);

enum tls_progress {
    TLS_UNDER_WAY,
    TLS_ESTABLISHED,
    TLS_FAILED
};

/* Optional: reading also drives the handshake. */
enum tls_progress tls_handshake(struct tls *tls);

struct transfer tls_read(struct tls *tls, void *space, size_t size);

/* Decrypted bytes wait to be read, which the socket's readiness won't show. */
bool tls_has_input(const struct tls *tls);

/* Takes nothing while there is a backlog. Takes less than all only with a backlog, or at the end.
 */
struct transfer tls_write(struct tls *tls, const struct iovec *spans, size_t count);

/* Call tls_flush when the socket has room, for as long as there is a backlog. */
size_t tls_backlog(const struct tls *tls);
void tls_flush(struct tls *tls);

/* Sends close_notify, perhaps by way of the backlog. */
void tls_close(struct tls *tls);

/* Once reading or the handshake has ended: what went wrong, or NULL if the peer simply left. */
const char *tls_problem(const struct tls *tls);

bool tls_peer_is_verified(const struct tls *tls);

#endif
