#include "proxy/net/dial.h"

#include "proxy/net/proxy_header.h"
#include "proxy/net/resolver.h"
#include "proxy/ops/log.h"
#include "proxy/ops/memory.h"

#include <errno.h>
#include <string.h>

struct dial {
    struct network *network;
    struct profile *profile;
    struct proxy_header header;
    dial_done_fn *done;
    void *context;

    struct callee callee; /* the one being tried */
    struct lookup *lookup;
    struct lookup_result untried; /* of the callee's addresses */
    struct stream stream;
    struct event ready;
    struct event timeout;
    bool upstream_tried[];
};

static void try_next_upstream(struct dial *dial);
static void try_next_address(struct dial *dial);

static struct address_text name_of(const struct endpoint *upstream)
{
    return address_join(upstream->host, upstream->port);
}

static bool failed_lately(const struct dial *dial, struct address_text where)
{
    return outages_include(&dial->network->outages, where, dial->network->turn.now_ms);
}

static void note_outage(struct network *network, struct address_text where)
{
    outages_note(&network->outages, where, network->turn.now_ms);
}

static void report_address(struct network *network, const struct callee *callee, const char *cause)
{
    struct address_text name = name_of(&callee->upstream);
    struct address_text address = address_format(&callee->address);
    network->stats.upstream_failures++;
    note_outage(network, address);
    if (strcmp(name.text, address.text) == 0)
        log_line(LOG_LEVEL_WARNING, "upstream %s failed: %s", name.text, cause);
    else
        log_line(LOG_LEVEL_WARNING, "upstream %s failed at %s: %s", name.text, address.text, cause);
}

void dial_report_useless(struct network *network, const struct callee *callee, const char *cause)
{
    report_address(network, callee, cause);
    note_outage(network, name_of(&callee->upstream));
}

static void hang_up(struct dial *dial)
{
    event_del(&dial->ready);
    event_del(&dial->timeout);
    stream_close(&dial->stream);
    if (dial->lookup)
        lookup_cancel(dial->lookup);
    dial->lookup = NULL;
}

void dial_cancel(struct dial *dial)
{
    hang_up(dial);
    profile_release(dial->profile);
    free(dial);
}

static void finish(struct dial *dial, const struct callee *callee)
{
    struct stream stream = dial->stream;
    dial->stream = NO_STREAM;
    event_del(&dial->ready);
    dial->done(dial->context, stream, callee);
    dial_cancel(dial);
}

static void succeed(struct dial *dial)
{
    outages_clear(&dial->network->outages, name_of(&dial->callee.upstream));
    outages_clear(&dial->network->outages, address_format(&dial->callee.address));
    finish(dial, &dial->callee);
}

static void fail_address(struct dial *dial, const char *cause)
{
    report_address(dial->network, &dial->callee, cause);
    hang_up(dial);
    try_next_address(dial);
}

static void fail_handshake(struct dial *dial, const char *problem)
{
    char cause[320];
    snprintf(cause, sizeof cause, "TLS handshake: %s", problem);
    dial->network->stats.tls_failures++;
    fail_address(dial, cause);
}

static void fail_lookup(struct dial *dial, const char *problem)
{
    dial->network->stats.upstream_failures++;
    log_line(LOG_LEVEL_WARNING, "upstream %s failed: can't resolve its name: %s",
             name_of(&dial->callee.upstream).text, problem);
    hang_up(dial);
    try_next_address(dial);
}

static void wait_for(struct dial *dial, short what, event_callback_fn callback)
{
    event_assign(&dial->ready, dial->network->events, dial->stream.fd, what, callback, dial);
    event_add(&dial->ready, NULL);
}

static void on_handshake_step(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct dial *dial = context;
    struct tls *tls = dial->stream.tls;
    turn_begin(&dial->network->turn);
    tls_flush(tls);
    switch (tls_handshake(tls)) {
    case TLS_UNDER_WAY:
        wait_for(dial, tls_backlog(tls) > 0 ? EV_WRITE : EV_READ, on_handshake_step);
        break;
    case TLS_ESTABLISHED:
        succeed(dial);
        break;
    case TLS_FAILED:
        fail_handshake(dial, tls_problem(tls)
                                 ? tls_problem(tls)
                                 : "it closed without answering; if that port is not for TLS, use "
                                   "amqp:// in --upstream; --proxy-protocol must match the broker");
        break;
    }
}

static void start_tls(struct dial *dial)
{
    SSL *ssl = tls_identity_session(dial->profile->upstream_tls);
    dial->stream.tls = tls_new(dial->network->tls_scratch, ssl, dial->stream.fd);
    if (tls_expect_host(ssl, dial->callee.upstream.host))
        on_handshake_step(dial->stream.fd, EV_WRITE, dial);
    else
        fail_handshake(dial, "no certificate can have this host name");
}

/* Returns errno, or 0. */
static int connect_result(const struct dial *dial)
{
    int error = 0;
    getsockopt(dial->stream.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error != 0)
        return error;
    /* With nothing listening on a local port, TCP may pick it as the source and join it to itself.
     */
    union socket_address source = address_of_socket(dial->stream.fd);
    return address_equal(&source, &dial->callee.address) ? ECONNREFUSED : 0;
}

/* A new socket's buffer always has room for the whole header. */
static bool send_proxy_header(struct dial *dial)
{
    struct iovec header = {dial->header.bytes, dial->header.size};
    return header.iov_len == 0 || tcp_write(dial->stream.fd, &header, 1).size == header.iov_len;
}

static void on_connected(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct dial *dial = context;
    turn_begin(&dial->network->turn);
    int error = connect_result(dial);
    if (error != 0)
        fail_address(dial, strerror(error));
    else if (!send_proxy_header(dial))
        fail_address(dial, "it closed before the PROXY header was sent");
    else if (dial->callee.upstream.tls)
        start_tls(dial);
    else
        succeed(dial);
}

/* No upstream is to blame, and no other would fare better. */
static void give_up_for_descriptors(struct dial *dial)
{
    dial->network->stats.refused++;
    log_line(LOG_LEVEL_WARNING, "refused a client: " OUT_OF_DESCRIPTORS);
    finish(dial, NULL);
}

/* Returns why the attempt could not start, or NULL. */
static const char *start_connecting(struct dial *dial)
{
    const union socket_address *address = &dial->callee.address;
    if (listener_is_at(dial->network->listener, address))
        return "that is this proxy's own listener; point --upstream at the broker";
    if (connect(dial->stream.fd, &address->any, address_size(address)) != 0 && errno != EINPROGRESS)
        return strerror(errno);
    wait_for(dial, EV_WRITE, on_connected);
    event_add_ms(&dial->timeout, dial->profile->connect_timeout_ms);
    return NULL;
}

static union socket_address take_best_address(struct dial *dial)
{
    union socket_address *addresses = dial->untried.addresses;
    size_t best = 0;
    while (best < dial->untried.count && failed_lately(dial, address_format(&addresses[best])))
        best++;
    if (best == dial->untried.count)
        best = 0;
    union socket_address taken = addresses[best];
    dial->untried.count--;
    memmove(addresses + best, addresses + best + 1, (dial->untried.count - best) * sizeof taken);
    return taken;
}

static void try_next_address(struct dial *dial)
{
    while (dial->untried.count > 0) {
        dial->callee.address = take_best_address(dial);
        dial->stream.fd = tcp_socket(dial->callee.address.any.sa_family);
        if (dial->stream.fd < 0 && (errno == EMFILE || errno == ENFILE)) {
            give_up_for_descriptors(dial);
            return;
        }
        const char *problem = dial->stream.fd < 0 ? strerror(errno) : start_connecting(dial);
        if (!problem)
            return;
        report_address(dial->network, &dial->callee, problem);
        hang_up(dial);
    }
    note_outage(dial->network, name_of(&dial->callee.upstream));
    try_next_upstream(dial);
}

static void on_resolved(void *context, const struct lookup_result *result)
{
    struct dial *dial = context;
    turn_begin(&dial->network->turn);
    dial->lookup = NULL;
    dial->untried = *result;
    if (result->count > 0)
        try_next_address(dial);
    else
        fail_lookup(dial, result->problem);
}

static void on_timeout(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    static const char cause[] = "no answer within --connect-timeout";
    struct dial *dial = context;
    turn_begin(&dial->network->turn);
    if (dial->lookup)
        fail_lookup(dial, cause);
    else if (dial->stream.tls)
        fail_handshake(dial, cause);
    else
        fail_address(dial, cause);
}

/* NULL when all have been tried. */
static const struct endpoint *take_best_upstream(struct dial *dial)
{
    const struct profile *profile = dial->profile;
    for (int last_resort = 0; last_resort <= 1; last_resort++) {
        for (size_t i = 0; i < profile->upstream_count; i++) {
            if (dial->upstream_tried[i] ||
                (!last_resort && failed_lately(dial, name_of(&profile->upstreams[i]))))
                continue;
            dial->upstream_tried[i] = true;
            return &profile->upstreams[i];
        }
    }
    return NULL;
}

static void look_up(struct dial *dial, const struct endpoint *upstream)
{
    dial->callee.upstream = *upstream;
    dial->callee.shown_certificate = upstream->tls && dial->profile->has_upstream_certificate;
    dial->lookup = lookup_start(dial->network->events, dial->network->dns, upstream->host,
                                upstream->port, on_resolved, dial);
    event_add_ms(&dial->timeout, dial->profile->connect_timeout_ms);
}

static void try_next_upstream(struct dial *dial)
{
    const struct endpoint *upstream = take_best_upstream(dial);
    if (upstream)
        look_up(dial, upstream);
    else
        finish(dial, NULL);
}

struct dial *dial_start(struct network *network, const union socket_address *client, int client_fd,
                        dial_done_fn *done, void *context)
{
    struct profile *profile = network->profile;
    struct dial *dial = allocate(sizeof *dial + profile->upstream_count * sizeof(bool));
    dial->network = network;
    dial->profile = profile_retain(profile);
    dial->done = done;
    dial->context = context;
    dial->stream = NO_STREAM;
    if (profile->proxy_protocol != PROXY_PROTOCOL_OFF) {
        union socket_address listener = address_of_socket(client_fd);
        dial->header = proxy_header(profile->proxy_protocol, client, &listener);
    }
    event_assign(&dial->ready, network->events, -1, 0, on_connected, dial);
    event_assign(&dial->timeout, network->events, -1, 0, on_timeout, dial);
    look_up(dial, take_best_upstream(dial));
    return dial;
}
