/* A stand-in for RabbitMQ that keeps nothing, so that a proxy's own cost shows. It prints its port,
 * prints and restarts its census for each line on the standard input, and exits when that ends. */
#include "tests/bench/load/peer.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

struct slot {
    struct peer *peer;
    uint32_t events;
};

struct broker {
    const struct options *options;
    SSL_CTX *tls;
    struct census census;
    int poller, listener;
    struct slot *slots; /* by descriptor */
    size_t slot_count;
};

static void watch(struct broker *broker, int operation, int descriptor, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.fd = descriptor};
    if (epoll_ctl(broker->poller, operation, descriptor, &event))
        err(1, "epoll_ctl");
    broker->slots[descriptor].events = events;
}

static int start_listening(uint64_t port)
{
    struct sockaddr_in address = loopback(port);
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) ||
        listen(listener, SOMAXCONN) || getsockname(listener, (struct sockaddr *)&address, &size))
        err(1, "listen");
    printf("{\"port\": %d}\n", ntohs(address.sin_port));
    return listener;
}

static void admit(struct broker *broker)
{
    int socket = accept(broker->listener, NULL, NULL);
    if (socket < 0)
        err(1, "accept");
    broker->slots[socket].peer = peer_open(socket, broker->tls, broker->options, &broker->census);
    watch(broker, EPOLL_CTL_ADD, socket, EPOLLIN);
}

static void serve(struct broker *broker, struct slot *slot)
{
    peer_serve(slot->peer);
    const struct link *link = peer_link(slot->peer);
    if (link->ended) {
        peer_close(slot->peer);
        slot->peer = NULL;
        return;
    }
    uint32_t events = buffer_size(&link->output) > 0 ? EPOLLIN | EPOLLOUT : EPOLLIN;
    if (events != slot->events)
        watch(broker, EPOLL_CTL_MOD, link->socket, events);
}

/* False once the standard input has ended. */
static bool obey(struct broker *broker)
{
    char newline;
    if (read(STDIN_FILENO, &newline, 1) != 1)
        return false;
    census_report(&broker->census);
    census_close(&broker->census);
    census_open(&broker->census);
    return true;
}

static bool take_turn(struct broker *broker)
{
    struct epoll_event ready[64];
    int count = epoll_wait(broker->poller, ready, sizeof ready / sizeof *ready, -1);
    for (int i = 0; i < count; i++) {
        int descriptor = ready[i].data.fd;
        if (descriptor == broker->listener)
            admit(broker);
        else if (descriptor != STDIN_FILENO)
            serve(broker, &broker->slots[descriptor]);
        else if (!obey(broker))
            return false;
    }
    return true;
}

void run_broker(const struct options *options)
{
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors))
        err(1, "getrlimit");
    struct broker broker = {
        .options = options,
        .tls = tls_context(options->tls, true),
        .poller = epoll_create1(0),
        .listener = start_listening(options->port),
        .slots = allocated(calloc(descriptors.rlim_cur, sizeof(struct slot))),
        .slot_count = descriptors.rlim_cur,
    };
    census_open(&broker.census);
    watch(&broker, EPOLL_CTL_ADD, STDIN_FILENO, EPOLLIN);
    watch(&broker, EPOLL_CTL_ADD, broker.listener, EPOLLIN);
    while (take_turn(&broker))
        ;

    for (size_t i = 0; i < broker.slot_count; i++) {
        if (broker.slots[i].peer)
            peer_close(broker.slots[i].peer);
    }
    free(broker.slots);
    census_close(&broker.census);
    SSL_CTX_free(broker.tls);
}
