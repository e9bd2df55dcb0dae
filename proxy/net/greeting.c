#include "proxy/net/greeting.h"

#include "proxy/net/tls_wire.h"
#include "proxy/ops/memory.h"

struct greeting {
    struct network *network;
    struct callee callee;
    uint64_t overdue_ms;
};

struct greeting *greeting_await(struct network *network, const struct callee *callee)
{
    struct greeting *greeting = allocated(malloc(sizeof *greeting));
    *greeting = (struct greeting){network, *callee,
                                  network->turn.now_ms + network->profile->connect_timeout_ms};
    return greeting;
}

static void blame_broker(const struct greeting *greeting, const char *cause)
{
    dial_report_useless(greeting->network, &greeting->callee, cause);
}

bool greeting_received(struct greeting *greeting, const void *bytes, size_t size)
{
    bool is_tls = wire_is_tls(bytes, size);
    if (is_tls) {
        greeting->network->stats.tls_failures++;
        blame_broker(greeting, "it answered in TLS; use amqps:// in --upstream, or the broker's "
                               "plain port (usually 5672)");
    }
    free(greeting);
    return !is_tls;
}

void greeting_refused(struct greeting *greeting, const struct tls *tls)
{
    if (!tls)
        blame_broker(greeting, "it closed without answering; if that port is for TLS, use amqps:// "
                               "in --upstream; --proxy-protocol must match the broker");
    else if (tls_problem(tls))
        blame_broker(greeting, tls_problem(tls));
    else
        blame_broker(greeting, "it closed without answering; it may want an --upstream-cert");
    free(greeting);
}

void greeting_abandon(struct greeting *greeting)
{
    if (greeting->network->turn.now_ms >= greeting->overdue_ms)
        blame_broker(greeting, "it took the connection but never answered");
    free(greeting);
}
