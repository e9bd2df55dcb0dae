#include "proxy/net/listener.h"

#include "proxy/net/resolver.h"
#include "proxy/net/tcp.h"
#include "proxy/net/turn.h"
#include "proxy/ops/log.h"
#include "proxy/ops/memory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define ACCEPTS_PER_PASS 32 /* so that a storm of new clients can't starve the open ones */
#define REST_MS 100

struct port {
    union socket_address address;
    struct event readable;
};

struct listener {
    struct listener_hooks hooks;
    struct port ports[LOOKUP_MAX_ADDRESSES];
    size_t port_count;
    struct event rest_over;
    int spare_fd; /* given up for a moment, to refuse a client when no other is left */
};

static int accept_client(int port_fd, union socket_address *client)
{
    union socket_address raw = {.v6 = {0}};
    socklen_t size = sizeof raw;
    int fd = accept4(port_fd, &raw.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    *client = address_from(&raw.any);
    return fd;
}

static void keep_spare(struct listener *listener)
{
    if (listener->spare_fd < 0)
        listener->spare_fd = eventfd(0, EFD_CLOEXEC);
}

/* Returns accept's errno, or 0. */
static int turn_away(struct listener *listener, int port_fd)
{
    close(listener->spare_fd);
    listener->spare_fd = -1;
    union socket_address client;
    int fd = accept_client(port_fd, &client);
    int error = fd < 0 ? errno : 0;
    if (fd >= 0) {
        close(fd);
        listener->hooks.turned_away(listener->hooks.context, &client);
    }
    keep_spare(listener);
    return error;
}

static void on_rest_over(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct listener *listener = context;
    keep_spare(listener);
    for (size_t i = 0; i < listener->port_count; i++)
        event_add(&listener->ports[i].readable, NULL);
}

/* The socket stays readable while accept fails, so watching it would spin. */
static void rest(struct listener *listener, int error)
{
    log_line(LOG_LEVEL_WARNING, "can't accept connections for now: %s", strerror(error));
    for (size_t i = 0; i < listener->port_count; i++)
        event_del(&listener->ports[i].readable);
    event_add_ms(&listener->rest_over, REST_MS);
}

/* False when there is no point in trying again at once. */
static bool accept_one(struct listener *listener, int port_fd)
{
    union socket_address client;
    int fd = accept_client(port_fd, &client);
    if (fd >= 0) {
        listener->hooks.accepted(listener->hooks.context, fd, &client);
        return true;
    }
    int error = errno;
    if ((error == EMFILE || error == ENFILE) && listener->spare_fd >= 0)
        error = turn_away(listener, port_fd);
    if (error == 0 || error == ECONNABORTED || error == EINTR)
        return true;
    if (error != EAGAIN)
        rest(listener, error);
    return false;
}

static void accept_up_to(struct listener *listener, int port_fd, size_t most)
{
    while (most > 0 && accept_one(listener, port_fd))
        most--;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    accept_up_to(context, fd, ACCEPTS_PER_PASS);
}

/* Returns errno, or 0. */
static int open_port(struct listener *listener, struct event_base *events,
                     const union socket_address *address)
{
    int fd = tcp_socket(address->any.sa_family);
    if (fd < 0)
        return errno;
    evutil_make_listen_socket_reuseable(fd);
    if (address->any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, &address->any, address_size(address)) != 0 || listen(fd, SOMAXCONN) != 0) {
        int error = errno;
        close(fd);
        return error;
    }
    struct port *port = &listener->ports[listener->port_count++];
    port->address = address_of_socket(fd);
    event_assign(&port->readable, events, fd, EV_READ | EV_PERSIST, on_readable, listener);
    event_add(&port->readable, NULL);
    return 0;
}

/* Returns what went wrong, or NULL. */
static const char *open_ports(struct listener *listener, struct event_base *events,
                              const struct endpoint *endpoint)
{
    char service[sizeof "65535"];
    snprintf(service, sizeof service, "%u", endpoint->port);
    struct addrinfo *list;
    int status =
        getaddrinfo(endpoint->host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    if (status != 0)
        return gai_strerror(status);
    struct lookup_result found = {.count = 0};
    lookup_collect(&found, list);
    freeaddrinfo(list);

    int error = 0;
    for (size_t i = 0; i < found.count; i++) {
        error = open_port(listener, events, &found.addresses[i]);
        /* "localhost" includes ::1 even on a host that has IPv6 turned off. */
        if (error != 0 && error != EADDRNOTAVAIL && error != EAFNOSUPPORT)
            return strerror(error);
    }
    return listener->port_count > 0 ? NULL : strerror(error);
}

struct listener *listener_open(struct event_base *events, const struct endpoint *endpoint,
                               struct listener_hooks hooks, char *error, size_t error_size)
{
    struct listener *listener = allocate(sizeof *listener);
    listener->hooks = hooks;
    listener->spare_fd = -1;
    keep_spare(listener);
    event_assign(&listener->rest_over, events, -1, 0, on_rest_over, listener);

    const char *problem = open_ports(listener, events, endpoint);
    if (!problem)
        return listener;
    snprintf(error, error_size, "--listen: can't listen on %s: %s",
             address_join(endpoint->host, endpoint->port).text, problem);
    listener_free(listener);
    return NULL;
}

static void close_ports(struct listener *listener)
{
    event_del(&listener->rest_over);
    for (size_t i = 0; i < listener->port_count; i++) {
        event_del(&listener->ports[i].readable);
        close(event_get_fd(&listener->ports[i].readable));
    }
    listener->port_count = 0;
}

void listener_stop(struct listener *listener)
{
    for (size_t i = 0; i < listener->port_count; i++)
        accept_up_to(listener, event_get_fd(&listener->ports[i].readable), SOMAXCONN);
    close_ports(listener);
}

void listener_free(struct listener *listener)
{
    if (!listener)
        return;
    close_ports(listener);
    if (listener->spare_fd >= 0)
        close(listener->spare_fd);
    free(listener);
}

bool listener_is_at(const struct listener *listener, const union socket_address *target)
{
    for (size_t i = 0; i < listener->port_count; i++)
        if (address_reaches(target, &listener->ports[i].address))
            return true;
    return false;
}
