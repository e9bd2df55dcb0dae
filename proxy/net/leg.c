#include "proxy/net/leg.h"

#include "proxy/ops/log.h"

#include <limits.h>

#define CLIENT_PATIENCE_MS 5000
/* Under a resource alarm the broker reads nothing, and its socket may hold a client's last
 * publishes for as long as an operator takes to clear it. */
#define BROKER_PATIENCE_MS (UINT64_C(60) * 60 * 1000)

static bool wants_input(const struct leg *leg)
{
    return !leg->input_ended &&
           (leg->peer_gone || connection_wants_input(leg->connection, leg->side));
}

static void watch(struct event *event, bool *watched, bool wanted)
{
    if (wanted == *watched)
        return;
    *watched = wanted;
    if (wanted)
        event_add(event, NULL);
    else
        event_del(event);
}

static void report_end_of_input(struct leg *leg)
{
    const char *problem = leg->stream.tls ? tls_problem(leg->stream.tls) : NULL;
    if (problem && !leg->heard)
        leg->network->stats.tls_failures++;
    if (leg->greeting)
        greeting_refused(leg->greeting, leg->stream.tls);
    else if (problem)
        log_line(LOG_LEVEL_WARNING, "client %s: TLS with the %s failed: %s",
                 address_format(leg->client).text, leg->side == CLIENT ? "client" : "broker",
                 problem);
    leg->greeting = NULL;
}

/* False if the bytes are not for the core. */
static bool check_first_input(struct leg *leg, const void *bytes, size_t size)
{
    struct greeting *greeting = leg->greeting;
    leg->greeting = NULL;
    leg->heard = true;
    return !greeting || greeting_received(greeting, bytes, size);
}

/* One read for each readiness, however much waits: the other connections get their turn. */
static void read_input(struct leg *leg)
{
    struct connection *connection = leg->connection;
    struct iovec space = connection_input_space(connection, leg->side);
    struct transfer read = stream_read(leg->stream, space);
    if (!leg->heard && read.size > 0 && !check_first_input(leg, space.iov_base, read.size))
        read = (struct transfer){.ended = true};
    connection_received(connection, leg->side, read.size);

    if (read.ended) {
        leg->input_ended = true;
        report_end_of_input(leg);
        connection_input_ended(connection, leg->side);
    } else if (stream_backlog(leg->stream) > 0) {
        /* A handshake writes without the core knowing. */
        watch(&leg->writable, &leg->writing, true);
    }
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct leg *leg = context;
    struct turn *turn = &leg->network->turn;
    turn_begin(turn);
    if (wants_input(leg))
        read_input(leg);
    else
        connection_wake(leg->connection);
    turn_end_if_full(turn);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct leg *leg = context;
    turn_begin(&leg->network->turn);
    stream_flush(leg->stream);
    leg->full = false;
    connection_wake(leg->connection);
}

void leg_watch(struct leg *leg)
{
    watch(&leg->readable, &leg->reading, wants_input(leg));
    watch(&leg->writable, &leg->writing, leg->full || stream_backlog(leg->stream) > 0);
    if (leg->reading && leg->stream.tls && tls_has_input(leg->stream.tls))
        event_active(&leg->readable, EV_READ, 0);
}

void leg_open(struct leg *leg, struct stream stream)
{
    struct event_base *events = leg->network->events;
    leg->stream = stream;
    event_assign(&leg->readable, events, stream.fd, EV_READ | EV_PERSIST, on_readable, leg);
    event_assign(&leg->writable, events, stream.fd, EV_WRITE | EV_PERSIST, on_writable, leg);
    leg_watch(leg);
}

static size_t total_size(const struct iovec *spans, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += spans[i].iov_len;
    return size;
}

void leg_write(struct leg *leg)
{
    struct connection *connection = leg->connection;
    struct iovec spans[IOV_MAX];
    while (leg_is_open(leg) && !leg->full) {
        size_t count = connection_output(connection, leg->side, spans, IOV_MAX);
        if (count == 0)
            return;
        struct transfer written = stream_write(leg->stream, spans, count);
        if (written.ended) {
            connection_output_failed(connection, leg->side);
            turn_begin(&leg->network->turn);
            return;
        }
        leg->full = written.size < total_size(spans, count);
        connection_sent(connection, leg->side, written.size);
    }
}

static void stop_watching(struct leg *leg)
{
    event_del(&leg->readable);
    event_del(&leg->writable);
    if (leg->greeting)
        greeting_abandon(leg->greeting);
    leg->greeting = NULL;
}

void leg_abandon(struct leg *leg)
{
    if (!leg_is_open(leg))
        return;
    stop_watching(leg);
    stream_close(&leg->stream);
}

void leg_close(struct leg *leg)
{
    leg->closed = true;
    /* Nothing can follow a plain socket's end of file, so nothing can draw a reset. */
    if (!leg_is_open(leg) || (leg->input_ended && !leg->stream.tls)) {
        leg_abandon(leg);
        return;
    }
    stop_watching(leg);
    linger(&leg->network->lingerers, leg->stream,
           leg->side == BROKER && leg->heard ? BROKER_PATIENCE_MS : CLIENT_PATIENCE_MS,
           leg->side == CLIENT || !connection_consumes_without_acks(leg->connection));
    leg->stream = NO_STREAM;
}
