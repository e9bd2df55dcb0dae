#include "proxy/net/pair.h"

#include "proxy/net/leg.h"
#include "proxy/ops/memory.h"

#include <sys/param.h>

/* libevent's EV_CLOSED spins on a reset, so a paused broker socket is checked on a timer. */
#define PAUSED_CHECK_MS 1000

struct pair {
    LIST_ENTRY(pair) link;
    struct network *network;
    struct connection *connection;
    union socket_address client;
    struct leg legs[SIDES];
    struct dial *dial;
    struct event timer;
    uint64_t timer_ms; /* when it will fire, or NO_DEADLINE */
};

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct pair *pair = context;
    turn_begin(&pair->network->turn);
    pair->timer_ms = NO_DEADLINE;
    struct leg *broker = &pair->legs[BROKER];
    if (leg_is_paused(broker))
        broker->peer_gone = tcp_peer_has_gone(broker->stream.fd);
    connection_wake(pair->connection);
}

/* Traffic keeps putting the deadline off. The timer is left to fire early rather than moved. */
static void set_timer(struct pair *pair)
{
    uint64_t now_ms = pair->network->turn.now_ms;
    uint64_t due_ms = connection_deadline(pair->connection);
    if (leg_is_paused(&pair->legs[BROKER]))
        due_ms = MIN(due_ms, now_ms + PAUSED_CHECK_MS);
    if (due_ms >= pair->timer_ms)
        return;
    pair->timer_ms = due_ms;
    event_add_ms(&pair->timer, due_ms > now_ms ? due_ms - now_ms : 0);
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
    pair->dial = NULL;
    if (!callee) {
        pair->legs[BROKER].input_ended = true;
        connection_input_ended(pair->connection, BROKER);
        return;
    }
    pair->legs[BROKER].greeting = greeting_await(pair->network, callee);
    connection_upstream_ready(pair->connection, guard_for(pair, callee));
    leg_open(&pair->legs[BROKER], stream);
}

static void dial_if_needed(struct pair *pair)
{
    const struct leg *broker = &pair->legs[BROKER];
    struct iovec span;
    if (leg_is_open(broker) || broker->closed || broker->input_ended || pair->dial ||
        connection_output(pair->connection, BROKER, &span, 1) == 0)
        return;
    pair->dial =
        dial_start(pair->network, &pair->client, pair->legs[CLIENT].stream.fd, on_dialled, pair);
}

static void stop_dialling(struct pair *pair)
{
    if (pair->dial)
        dial_cancel(pair->dial);
    pair->dial = NULL;
}

static void pair_free(struct pair *pair)
{
    struct network *network = pair->network;
    stop_dialling(pair);
    for (enum side side = CLIENT; side < SIDES; side++)
        leg_abandon(&pair->legs[side]);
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
    leg_write(&pair->legs[BROKER]);
    leg_write(&pair->legs[CLIENT]);

    for (enum side side = CLIENT; side < SIDES; side++) {
        struct leg *leg = &pair->legs[side];
        if (!leg->closed && connection_finished(pair->connection, side))
            leg_close(leg);
        else if (leg_is_open(leg))
            leg_watch(leg);
    }
    if (pair->legs[BROKER].closed)
        stop_dialling(pair);
    if (pair->legs[CLIENT].closed && pair->legs[BROKER].closed)
        pair_free(pair);
    else
        set_timer(pair);
}

void pair_open(struct network *network, int fd, const union socket_address *client)
{
    turn_begin(&network->turn);
    struct pair *pair = allocate(sizeof *pair);
    pair->network = network;
    pair->client = *client;
    pair->timer_ms = NO_DEADLINE;
    event_assign(&pair->timer, network->events, -1, 0, on_timer, pair);
    LIST_INSERT_HEAD(&network->pairs, pair, link);
    network->pair_count++;
    pair->connection = connection_new(network->turn.engine, address_format(client).text, pair);
    for (enum side side = CLIENT; side < SIDES; side++)
        pair->legs[side] = (struct leg){.network = network,
                                        .connection = pair->connection,
                                        .client = &pair->client,
                                        .side = side,
                                        .stream = NO_STREAM};

    struct stream stream = {.fd = fd};
    struct tls_identity *identity = network->profile->listener_tls;
    if (identity)
        stream.tls = tls_new(network->tls_scratch, tls_identity_session(identity), fd);
    leg_open(&pair->legs[CLIENT], stream);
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
