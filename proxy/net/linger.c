#include "proxy/net/linger.h"

#include "proxy/net/turn.h"
#include "proxy/ops/memory.h"

#include <sys/socket.h>

struct lingerer {
    LIST_ENTRY(lingerer) link;
    struct lingerers *owner;
    struct stream stream;
    struct event readable, writable, timer;
    size_t undelivered; /* when the timer last fired */
    bool input_ended;
    bool may_discard;
};

static void release(struct lingerer *lingerer)
{
    struct lingerers *owner = lingerer->owner;
    event_del(&lingerer->readable);
    event_del(&lingerer->writable);
    event_del(&lingerer->timer);
    stream_close(&lingerer->stream);
    LIST_REMOVE(lingerer, link);
    free(lingerer);
    owner->count--;
    owner->closed(owner->context);
}

static size_t undelivered(const struct lingerer *lingerer)
{
    return stream_backlog(lingerer->stream) + tcp_unacknowledged(lingerer->stream.fd);
}

static void finish_writing(struct lingerer *lingerer)
{
    if (stream_backlog(lingerer->stream) > 0)
        event_add(&lingerer->writable, NULL);
    else if (lingerer->input_ended)
        release(lingerer);
    else
        shutdown(lingerer->stream.fd, SHUT_WR);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct lingerer *lingerer = context;
    stream_flush(lingerer->stream);
    finish_writing(lingerer);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct lingerer *lingerer = context;
    char discarded[64 * 1024];
    struct transfer read = tcp_read(fd, discarded, sizeof discarded);
    if (read.size > 0 && !lingerer->may_discard) {
        release(lingerer);
        return;
    }
    if (!read.ended)
        return;
    lingerer->input_ended = true;
    event_del(&lingerer->readable);
    finish_writing(lingerer);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct lingerer *lingerer = context;
    size_t left = undelivered(lingerer);
    if (left > 0 && left < lingerer->undelivered)
        lingerer->undelivered = left;
    else
        release(lingerer);
}

void linger(struct lingerers *lingerers, struct stream stream, uint64_t patience_ms,
            bool may_discard)
{
    if (stream.tls)
        tls_close(stream.tls);

    struct lingerer *lingerer = allocate(sizeof *lingerer);
    lingerer->owner = lingerers;
    lingerer->stream = stream;
    lingerer->may_discard = may_discard;
    lingerer->undelivered = undelivered(lingerer);
    LIST_INSERT_HEAD(&lingerers->all, lingerer, link);
    lingerers->count++;

    struct event_base *events = lingerers->events;
    event_assign(&lingerer->readable, events, stream.fd, EV_READ | EV_PERSIST, on_readable,
                 lingerer);
    event_assign(&lingerer->writable, events, stream.fd, EV_WRITE, on_writable, lingerer);
    event_assign(&lingerer->timer, events, -1, EV_PERSIST, on_timer, lingerer);
    event_add(&lingerer->readable, NULL);
    event_add_ms(&lingerer->timer, patience_ms);
    finish_writing(lingerer);
}

void linger_abandon_all(struct lingerers *lingerers)
{
    for (struct lingerer *lingerer = LIST_FIRST(&lingerers->all), *next; lingerer;
         lingerer = next) {
        next = LIST_NEXT(lingerer, link);
        release(lingerer);
    }
}
