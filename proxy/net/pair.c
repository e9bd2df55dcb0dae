#include "proxy/net/pair.h"

#include "proxy/core/connection.h"
#include "proxy/net/allocate.h"
#include "proxy/net/dial.h"
#include "proxy/ops/log.h"

#include <limits.h>
#include <sys/param.h>

#define CLIENT_PATIENCE_MS 5000
/* Under a resource alarm the broker reads nothing, and its socket may hold a client's last
 * publishes for as long as an operator takes to clear it. */
#define BROKER_PATIENCE_MS (UINT64_C(60) * 60 * 1000)
/* libevent's EV_CLOSED spins on a reset, so a paused broker socket is checked on a timer. */
#define PAUSED_CHECK_MS 1000

struct leg {
    struct pair *pair;
    enum side side;
    struct stream stream;
    struct event readable, writable;
    bool reading, writing; /* those events are added */
    bool full;             /* the last write left bytes over, and there has been no room since */
    bool heard;            /* it has sent something */
    bool peer_gone;        /* so what is left in the socket is read despite backpressure */
    bool input_ended;
    bool closed;
};

/* A broker that has taken the connection and has yet to say anything. */
struct greeting {
    struct callee callee;
    uint64_t overdue_ms;
};

struct pair {
    LIST_ENTRY(pair) link;
    struct network *network;
    struct connection *connection;
    union socket_address client;
    struct leg legs[SIDES];
    struct dial *dial;
    struct greeting *greeting;
    struct event timer;
    uint64_t timer_ms; /* when it will fire, or NO_DEADLINE */
};

static bool is_open(const struct leg *leg)
{
    return leg->stream.fd >= 0;
}

static bool wants_input(const struct leg *leg)
{
    return !leg->input_ended &&
           (leg->peer_gone || connection_wants_input(leg->pair->connection, leg->side));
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

/* `problem` is NULL if the broker is not to blame. */
static void end_greeting(struct pair *pair, const char *problem)
{
    if (pair->greeting && problem)
        dial_report_useless(pair->network, &pair->greeting->callee, problem);
    free(pair->greeting);
    pair->greeting = NULL;
}

static void report_end_of_input(struct leg *leg)
{
    struct pair *pair = leg->pair;
    const char *problem = leg->stream.tls ? tls_problem(leg->stream.tls) : NULL;
    if (problem && !leg->heard)
        pair->network->stats.tls_failures++;

    if (leg->side == BROKER && !leg->heard)
        end_greeting(pair, problem ? problem
                           : leg->stream.tls
                               ? "it closed without answering; check --upstream-cert"
                               : "it closed without answering; if that port is for TLS, use "
                                 "amqps:// in --upstream; --proxy-protocol must match the broker");
    else if (problem)
        log_line(LOG_LEVEL_WARNING, "client %s: TLS with the %s failed: %s",
                 address_format(&pair->client).text, leg->side == CLIENT ? "client" : "broker",
                 problem);
}

/* False if the bytes are not for the core. */
static bool check_first_input(struct leg *leg, const void *bytes, size_t size)
{
    leg->heard = true;
    if (leg->side == CLIENT)
        return true;
    bool is_tls = tls_recognize(bytes, size);
    if (is_tls)
        leg->pair->network->stats.tls_failures++;
    end_greeting(leg->pair, is_tls ? "it answered in TLS; use amqps:// in --upstream, or the "
                                     "broker's plain port (usually 5672)"
                                   : NULL);
    return !is_tls;
}

/* One read for each readiness, however much waits: the other connections get their turn. */
static void read_input(struct leg *leg)
{
    struct connection *connection = leg->pair->connection;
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
    struct turn *turn = &leg->pair->network->turn;
    turn_begin(turn);
    if (wants_input(leg))
        read_input(leg);
    else
        connection_wake(leg->pair->connection);
    turn_end_if_full(turn);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct leg *leg = context;
    turn_begin(&leg->pair->network->turn);
    stream_flush(leg->stream);
    leg->full = false;
    connection_wake(leg->pair->connection);
}

static bool is_paused(const struct leg *leg)
{
    return is_open(leg) && !leg->reading && !leg->input_ended;
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct pair *pair = context;
    turn_begin(&pair->network->turn);
    pair->timer_ms = NO_DEADLINE;
    struct leg *broker = &pair->legs[BROKER];
    if (is_paused(broker))
        broker->peer_gone = tcp_peer_has_gone(broker->stream.fd);
    connection_wake(pair->connection);
}

/* Traffic keeps putting the deadline off. The timer is left to fire early rather than moved. */
static void set_timer(struct pair *pair)
{
    uint64_t now_ms = pair->network->turn.now_ms;
    uint64_t due_ms = connection_deadline(pair->connection);
    if (is_paused(&pair->legs[BROKER]))
        due_ms = MIN(due_ms, now_ms + PAUSED_CHECK_MS);
    if (due_ms >= pair->timer_ms)
        return;
    pair->timer_ms = due_ms;
    event_add_ms(&pair->timer, due_ms > now_ms ? due_ms - now_ms : 0);
}

static void watch_leg(struct leg *leg)
{
    watch(&leg->readable, &leg->reading, wants_input(leg));
    watch(&leg->writable, &leg->writing, leg->full || stream_backlog(leg->stream) > 0);
    if (leg->reading && leg->stream.tls && tls_has_input(leg->stream.tls))
        event_active(&leg->readable, EV_READ, 0);
}

static void open_leg(struct leg *leg, struct stream stream)
{
    struct event_base *events = leg->pair->network->events;
    leg->stream = stream;
    event_assign(&leg->readable, events, stream.fd, EV_READ | EV_PERSIST, on_readable, leg);
    event_assign(&leg->writable, events, stream.fd, EV_WRITE | EV_PERSIST, on_writable, leg);
    watch_leg(leg);
}

static struct stream detach_stream(struct leg *leg)
{
    watch(&leg->readable, &leg->reading, false);
    watch(&leg->writable, &leg->writing, false);
    if (is_open(leg))
        event_del(&leg->readable); /* in case it was activated by hand */
    struct stream stream = leg->stream;
    leg->stream = NO_STREAM;
    return stream;
}

static void stop_dialling(struct pair *pair)
{
    if (pair->dial)
        dial_cancel(pair->dial);
    pair->dial = NULL;
    bool overdue = pair->greeting && pair->network->turn.now_ms >= pair->greeting->overdue_ms;
    end_greeting(pair, overdue ? "it took the connection but never answered" : NULL);
}

static void close_leg(struct leg *leg)
{
    leg->closed = true;
    if (leg->side == BROKER)
        stop_dialling(leg->pair);
    if (!is_open(leg))
        return;
    struct stream stream = detach_stream(leg);
    /* Nothing can follow a plain socket's end of file, so nothing can draw a reset. */
    if (leg->input_ended && !stream.tls)
        stream_close(&stream);
    else
        linger(&leg->pair->network->lingerers, stream,
               leg->side == BROKER && leg->heard ? BROKER_PATIENCE_MS : CLIENT_PATIENCE_MS);
}

static struct login_guard guard_for(const struct pair *pair, const struct callee *callee)
{
    const struct tls *client_tls = pair->legs[CLIENT].stream.tls;
    bool remote = !address_is_loopback(&pair->client);
    bool verified = client_tls && tls_peer_is_verified(client_tls);
    return (struct login_guard){
        .refuse_guest = remote && address_is_loopback(&callee->address),
        .refuse_external = remote && !verified && callee->shown_certificate,
    };
}

static void on_dialled(void *context, struct stream stream, const struct callee *callee)
{
    struct pair *pair = context;
    struct network *network = pair->network;
    pair->dial = NULL;
    if (!callee) {
        pair->legs[BROKER].input_ended = true;
        connection_input_ended(pair->connection, BROKER);
        return;
    }
    pair->greeting = or_abort(malloc(sizeof *pair->greeting));
    *pair->greeting =
        (struct greeting){*callee, network->turn.now_ms + network->profile->connect_timeout_ms};
    connection_upstream_ready(pair->connection, guard_for(pair, callee));
    open_leg(&pair->legs[BROKER], stream);
    connection_wake(pair->connection);
}

static void dial_if_needed(struct pair *pair)
{
    const struct leg *broker = &pair->legs[BROKER];
    struct iovec span;
    if (is_open(broker) || broker->closed || broker->input_ended || pair->dial ||
        connection_output(pair->connection, BROKER, &span, 1) == 0)
        return;
    pair->dial =
        dial_start(pair->network, &pair->client, pair->legs[CLIENT].stream.fd, on_dialled, pair);
}

static size_t total_size(const struct iovec *spans, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += spans[i].iov_len;
    return size;
}

static void write_output(struct leg *leg)
{
    struct connection *connection = leg->pair->connection;
    struct iovec spans[IOV_MAX];
    while (is_open(leg) && !leg->full) {
        size_t count = connection_output(connection, leg->side, spans, IOV_MAX);
        if (count == 0)
            return;
        struct transfer written = stream_write(leg->stream, spans, count);
        if (written.ended) {
            connection_output_failed(connection, leg->side);
            turn_begin(&leg->pair->network->turn);
            return;
        }
        leg->full = written.size < total_size(spans, count);
        connection_sent(connection, leg->side, written.size);
    }
}

static void pair_free(struct pair *pair)
{
    struct network *network = pair->network;
    stop_dialling(pair);
    for (enum side side = CLIENT; side < SIDES; side++) {
        struct stream stream = detach_stream(&pair->legs[side]);
        stream_close(&stream);
    }
    event_del(&pair->timer);
    connection_free(pair->connection);
    LIST_REMOVE(pair, link);
    free(pair);
    network->pair_count--;
    network_check_drained(network);
}

void pair_flush(void *owner)
{
    struct pair *pair = owner;
    dial_if_needed(pair);
    write_output(&pair->legs[BROKER]);
    write_output(&pair->legs[CLIENT]);

    for (enum side side = CLIENT; side < SIDES; side++) {
        struct leg *leg = &pair->legs[side];
        if (!leg->closed && connection_finished(pair->connection, side))
            close_leg(leg);
        else if (is_open(leg))
            watch_leg(leg);
    }
    if (pair->legs[CLIENT].closed && pair->legs[BROKER].closed)
        pair_free(pair);
    else
        set_timer(pair);
}

void pair_open(struct network *network, int fd, const union socket_address *client)
{
    turn_begin(&network->turn);
    struct pair *pair = or_abort(calloc(1, sizeof *pair));
    pair->network = network;
    pair->client = *client;
    pair->timer_ms = NO_DEADLINE;
    event_assign(&pair->timer, network->events, -1, 0, on_timer, pair);
    for (enum side side = CLIENT; side < SIDES; side++)
        pair->legs[side] = (struct leg){.pair = pair, .side = side, .stream = NO_STREAM};
    LIST_INSERT_HEAD(&network->pairs, pair, link);
    network->pair_count++;
    pair->connection = connection_new(network->turn.engine, address_format(client).text, pair);

    struct stream stream = {.fd = fd};
    struct tls_identity *identity = network->profile->listener_tls;
    if (identity)
        stream.tls = tls_new(network->tls_scratch, tls_identity_session(identity), fd);
    open_leg(&pair->legs[CLIENT], stream);
    set_timer(pair);
}

void pair_shut_down_all(struct network *network)
{
    turn_begin(&network->turn);
    struct pair *pair;
    LIST_FOREACH (pair, &network->pairs, link)
        connection_shut_down(pair->connection);
}

void pair_abandon_all(struct network *network)
{
    for (struct pair *pair = LIST_FIRST(&network->pairs), *next; pair; pair = next) {
        next = LIST_NEXT(pair, link);
        pair_free(pair);
    }
}
