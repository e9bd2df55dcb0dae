/* A connected socket, with or without TLS. */
#ifndef PROXY_NET_STREAM_H
#define PROXY_NET_STREAM_H

#include "proxy/net/tls.h"

#include <unistd.h>

struct stream {
    int fd;          /* or -1 */
    struct tls *tls; /* or NULL */
};

#define NO_STREAM ((struct stream){.fd = -1})

static inline struct transfer stream_read(struct stream stream, struct iovec space)
{
    return stream.tls ? tls_read(stream.tls, space.iov_base, space.iov_len)
                      : tcp_read(stream.fd, space.iov_base, space.iov_len);
}

static inline struct transfer stream_write(struct stream stream, const struct iovec *spans,
                                           size_t count)
{
    return stream.tls ? tls_write(stream.tls, spans, count) : tcp_write(stream.fd, spans, count);
}

/* Bytes that count as written but have yet to reach the socket. */
static inline size_t stream_backlog(struct stream stream)
{
    return stream.tls ? tls_backlog(stream.tls) : 0;
}

static inline void stream_flush(struct stream stream)
{
    if (stream.tls)
        tls_flush(stream.tls);
}

/* At once, which may discard what was written: see linger.h. */
static inline void stream_close(struct stream *stream)
{
    tls_free(stream->tls);
    if (stream->fd >= 0)
        close(stream->fd);
    *stream = NO_STREAM;
}

#endif
