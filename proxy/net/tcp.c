#include "proxy/net/tcp.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

int tcp_socket(int family)
{
    /* Keepalive finds a vanished peer in 90 s where the client has turned heartbeats off. */
    static const struct {
        int level, name, value;
    } options[] = {
        {IPPROTO_TCP, TCP_NODELAY, 1},   {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, 60}, {IPPROTO_TCP, TCP_KEEPINTVL, 10},
        {IPPROTO_TCP, TCP_KEEPCNT, 3},
    };
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    for (size_t i = 0; fd >= 0 && i < sizeof options / sizeof *options; i++)
        setsockopt(fd, options[i].level, options[i].name, &options[i].value, sizeof(int));
    return fd;
}

static struct transfer outcome(ssize_t result)
{
    if (result >= 0)
        return (struct transfer){.size = (size_t)result};
    return (struct transfer){.ended = errno != EAGAIN && errno != EINTR};
}

struct transfer tcp_read(int fd, void *space, size_t size)
{
    ssize_t result = recv(fd, space, size, 0);
    return result == 0 ? (struct transfer){.ended = true} : outcome(result);
}

struct transfer tcp_write(int fd, const struct iovec *spans, size_t count)
{
    /* send spares the kernel from copying in a message header and a vector. */
    if (count == 1)
        return outcome(send(fd, spans->iov_base, spans->iov_len, MSG_NOSIGNAL));
    struct msghdr message = {.msg_iov = (struct iovec *)spans, .msg_iovlen = count};
    return outcome(sendmsg(fd, &message, MSG_NOSIGNAL));
}

bool tcp_peer_has_gone(int fd)
{
    struct pollfd watched = {.fd = fd, .events = POLLRDHUP};
    return poll(&watched, 1, 0) > 0;
}

size_t tcp_unacknowledged(int fd)
{
    int size = 0;
    ioctl(fd, SIOCOUTQ, &size);
    return (size_t)size;
}
