/* Non-blocking TCP sockets. */
#ifndef PROXY_NET_TCP_H
#define PROXY_NET_TCP_H

#include <stdbool.h>
#include <sys/uio.h>

/* The outcome of a read or a write. Bytes may come together with the end. */
struct transfer {
    size_t size;
    bool ended; /* end of file, or an error: nothing more will pass in this direction */
};

/* With TCP_NODELAY and keepalive, which accepted sockets inherit. -1, with errno set, on failure.
 */
int tcp_socket(int family);

struct transfer tcp_read(int fd, void *space, size_t size);
struct transfer tcp_write(int fd, const struct iovec *spans, size_t count);

/* True once the peer has closed or reset, even with its bytes still unread. */
bool tcp_peer_has_gone(int fd);

/* Bytes written that the peer's kernel has not acknowledged. */
size_t tcp_unacknowledged(int fd);

#endif
