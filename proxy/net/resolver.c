#include "proxy/net/resolver.h"

#include "proxy/ops/log.h"
#include "proxy/ops/memory.h"

#include <event2/dns.h>
#include <event2/event.h>
#include <event2/event_struct.h>
#include <stdio.h>

struct lookup {
    struct evdns_getaddrinfo_request *request; /* while evdns has yet to call back */
    struct event delivery;
    struct lookup_result result;
    lookup_done_fn *done; /* NULL once cancelled */
    void *context;
};

static void log_resolver_line(int is_warning, const char *message)
{
    if (is_warning)
        log_line(LOG_LEVEL_WARNING, "DNS: %s", message);
}

struct evdns_base *resolver_new(struct event_base *events)
{
    evdns_set_log_fn(log_resolver_line);
    /* EVDNS_BASE_INITIALIZE_NAMESERVERS would fail where resolv.conf names no server. */
    struct evdns_base *dns = allocated(evdns_base_new(events, 0));
    /* One lost packet must not use up the connect timeout. resolv.conf can override this. */
    evdns_base_set_option(dns, "timeout:", "2");
    evdns_base_set_option(dns, "getaddrinfo-allow-skew:", "2.5");
    /* Some servers don't echo a question's letter case, and their answers would be ignored. */
    evdns_base_set_option(dns, "randomize-case:", "0");
    evdns_base_resolv_conf_parse(dns, DNS_OPTIONS_ALL, "/etc/resolv.conf");
    return dns;
}

void resolver_free(struct event_base *events, struct evdns_base *dns)
{
    /* evdns frees a cancelled lookup only from the loop. */
    event_base_loop(events, EVLOOP_NONBLOCK);
    evdns_base_free(dns, 0);
}

static bool is_listed(const struct lookup_result *result, const union socket_address *address)
{
    for (size_t i = 0; i < result->count; i++)
        if (address_equal(&result->addresses[i], address))
            return true;
    return false;
}

void lookup_collect(struct lookup_result *result, const struct addrinfo *list)
{
    for (; list && result->count < LOOKUP_MAX_ADDRESSES; list = list->ai_next) {
        union socket_address address = address_from(list->ai_addr);
        if (!is_listed(result, &address))
            result->addresses[result->count++] = address;
    }
}

static void on_answer(int status, struct evutil_addrinfo *list, void *context)
{
    struct lookup *lookup = context;
    lookup->request = NULL;
    lookup->result.problem = evutil_gai_strerror(status);
    lookup_collect(&lookup->result, list);
    if (list)
        evutil_freeaddrinfo(list);
    if (lookup->done)
        event_active(&lookup->delivery, 0, 0);
    else
        free(lookup);
}

static void on_delivery(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct lookup *lookup = context;
    lookup->done(lookup->context, &lookup->result);
    free(lookup);
}

struct lookup *lookup_start(struct event_base *events, struct evdns_base *dns, const char *host,
                            uint16_t port, lookup_done_fn *done, void *context)
{
    struct lookup *lookup = allocate(sizeof *lookup);
    lookup->done = done;
    lookup->context = context;
    event_assign(&lookup->delivery, events, -1, 0, on_delivery, lookup);

    char service[sizeof "65535"];
    snprintf(service, sizeof service, "%u", port);
    const struct evutil_addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_protocol = IPPROTO_TCP};
    lookup->request = evdns_getaddrinfo(dns, host, service, &hints, on_answer, lookup);
    return lookup;
}

void lookup_cancel(struct lookup *lookup)
{
    if (lookup->request) {
        lookup->done = NULL;
        evdns_getaddrinfo_cancel(lookup->request);
        return;
    }
    event_del(&lookup->delivery);
    free(lookup);
}
