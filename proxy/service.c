#include "proxy/service.h"

#include "proxy/ops/admin.h"
#include "proxy/ops/clock.h"
#include "proxy/ops/header_exchanges.h"
#include "proxy/ops/http.h"
#include "proxy/ops/memory.h"
#include "proxy/ops/options.h"

#include <event2/event.h>
#include <signal.h>

/* How long a stopping proxy waits for its last words to reach the shared store. */
#define SHARED_GRACE_MS 1000
#define SHARED_POLL_MS 5

struct service {
    struct flags flags;
    const struct settings *first; /* what a reload can't change stays as it is here */
    struct settings *reloaded;    /* or NULL */
    uint64_t reload_failures;
    bool stopping;

    struct event_base *events;
    struct event *signals[3];
    struct store *store;
    struct journal *journal;
    struct shared_store *shared;
    struct engine *engine;
    struct server *server;
    struct http *http;
    struct admin_target target;
    struct admin *admin;
};

static bool begin_turn(void *context)
{
    struct service *service = context;
    if (service->server != NULL)
        server_begin_turn(service->server);
    return service->server != NULL;
}

static void on_shared_answer(void *context, const struct shared_answer *answer)
{
    struct service *service = context;
    if (begin_turn(service))
        engine_shared_answer(service->engine, answer);
}

static void take_snapshot(void *context, struct snapshot *snapshot)
{
    struct service *service = context;
    begin_turn(service);
    *snapshot = (struct snapshot){.tally = *engine_tally(service->engine),
                                  .server = server_stats(service->server),
                                  .store = store_stats(service->store),
                                  .has_shared_store = service->shared != NULL,
                                  .window_ms = policy_longest_window_ms(service->target.policy),
                                  .reload_failures = service->reload_failures};
    if (service->shared != NULL)
        snapshot->shared = shared_stats(service->shared);
}

static struct store_limits limits_of(const struct settings *settings)
{
    return (struct store_limits){settings->max_ids, policy_longest_window_ms(&settings->policy)};
}

static struct store_time time_now(void)
{
    return (struct store_time){clock_read_ms(CLOCK_REALTIME), clock_read_ms(CLOCK_BOOTTIME)};
}

static void reload(struct service *service)
{
    struct problem problem;
    const struct settings *current = service->reloaded != NULL ? service->reloaded : service->first;
    struct settings *settings = settings_reload(current, service->flags, &problem);
    if (settings == NULL || !server_reconfigure(service->server, &settings->server, problem.text,
                                                sizeof problem.text)) {
        service->reload_failures++;
        log_line(LOG_LEVEL_ERROR, "reload failed, so the old settings stay: %s", problem.text);
        settings_free(settings);
        return;
    }
    begin_turn(service);
    engine_set_policy(service->engine, &settings->policy);
    store_set_limits(service->store, limits_of(settings));
    service->target.policy = &settings->policy;
    settings_free(service->reloaded);
    service->reloaded = settings;

    log_configure(settings->log_format, settings->log_level);
    settings_log_restart_needs(service->first, settings);
    log_line(LOG_LEVEL_INFO, "reloaded: %s", settings_summary(settings).text);
}

static void on_drained(void *events)
{
    event_base_loopexit(events, NULL);
}

static void on_signal(evutil_socket_t number, short what, void *context)
{
    (void)what;
    struct service *service = context;
    if (service->server == NULL)
        return;
    if (number == SIGHUP) {
        reload(service);
    } else if (!service->stopping) {
        service->stopping = true;
        log_line(LOG_LEVEL_INFO, "stopping once the open connections have closed");
        server_drain(service->server, on_drained, service->events);
    } else if (number == SIGINT) {
        /* Only for Ctrl-C: supervisors may well send SIGTERM twice. */
        event_base_loopexit(service->events, NULL);
    }
}

static void catch_signals(struct service *service)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        service->signals[i] =
            allocated(evsignal_new(service->events, numbers[i], on_signal, service));
        evsignal_add(service->signals[i], NULL);
    }
}

static bool open_stores(struct service *service, struct evdns_base *dns, struct problem *problem)
{
    const struct settings *settings = service->first;
    struct store_options local = {settings->store, limits_of(settings), journal_store_notice, NULL};
    service->store = store_open(&local, time_now(), problem->text, sizeof problem->text);
    if (service->store == NULL || settings->shared.url == NULL)
        return service->store != NULL;

    struct shared_options shared = settings->shared;
    shared.answer = on_shared_answer;
    shared.notice = journal_store_notice;
    shared.context = service;
    service->shared =
        shared_open(service->events, dns, &shared, problem->text, sizeof problem->text);
    return service->shared != NULL;
}

static bool start(struct service *service, struct evdns_base *dns, struct problem *problem)
{
    const struct settings *settings = service->first;
    if (!open_stores(service, dns, problem))
        return false;
    service->journal = journal_open(service->events, settings->store);
    service->engine = engine_new(&settings->policy, service->store, service->shared,
                                 journal_hooks(service->journal));
    header_exchanges_load(service->journal->header_exchanges_path, service->engine);
    journal_watch_for_ids(service->journal, service->engine);

    struct snapshot_source source = {take_snapshot, service};
    service->target = (struct admin_target){.policy = &settings->policy,
                                            .tally = engine_tally(service->engine),
                                            .journal = service->journal,
                                            .store = service->store,
                                            .shared = service->shared,
                                            .source = source,
                                            .begin_turn = begin_turn};
    /* Traffic matters more than the admin commands, as when the disk is full. */
    service->admin = admin_start(service->events, settings->store, &service->target, problem);
    if (service->admin == NULL)
        log_line(LOG_LEVEL_WARNING, "the admin commands won't work: %s", problem->text);
    if (settings->metrics.port != 0) {
        service->http = http_start(service->events, &settings->metrics, source, problem);
        if (service->http == NULL)
            return false;
    }
    service->server = server_start(service->events, dns, service->engine, service->store,
                                   &settings->server, problem->text, sizeof problem->text);
    return service->server != NULL;
}

static void close_shared_store(struct service *service)
{
    struct timeval pause = clock_interval(SHARED_POLL_MS);
    for (int ms = 0; ms < SHARED_GRACE_MS && !shared_idle(service->shared); ms += SHARED_POLL_MS) {
        event_base_loopexit(service->events, &pause);
        event_base_dispatch(service->events);
    }
    shared_close(service->shared);
}

/* Freeing the connections releases their claims, so the stores outlast the server. */
static void stop(struct service *service)
{
    admin_free(service->admin);
    http_free(service->http);
    if (service->server != NULL)
        server_free(service->server);
    service->server = NULL;
    journal_close(service->journal);
    if (service->engine != NULL)
        engine_free(service->engine);
    if (service->shared != NULL)
        close_shared_store(service);
    if (service->store != NULL) {
        store_set_time(service->store, time_now());
        store_close(service->store);
    }
    for (size_t i = 0; i < COUNT_OF(service->signals); i++)
        event_free(service->signals[i]);
    settings_free(service->reloaded);
}

int service_run(const struct settings *settings, struct flags flags, struct event_base *events,
                struct evdns_base *dns)
{
    struct service service = {.flags = flags, .first = settings, .events = events};
    /* First, so that a signal during a slow start waits for the loop. */
    catch_signals(&service);
    struct problem problem;
    if (!start(&service, dns, &problem)) {
        log_line(LOG_LEVEL_ERROR, "%s", problem.text);
        stop(&service);
        return EXIT_FAILURE;
    }
    log_line(LOG_LEVEL_INFO, "amqp-dedup " AMQP_DEDUP_VERSION " listening on %s: %s",
             endpoint_name(&settings->server.listen).text, settings_summary(settings).text);
    int status = event_base_dispatch(events) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    stop(&service);
    log_line(LOG_LEVEL_INFO, "stopped");
    return status;
}
