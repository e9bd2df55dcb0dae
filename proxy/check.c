#include "proxy/check.h"

#include "proxy/net/tls_context.h"
#include "proxy/ops/memory.h"
#include "proxy/ops/options.h"
#include "proxy/ops/sections.h"

#include <errno.h>
#include <event2/event.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool report(bool passed, const char *subject, const struct problem *finding)
{
    printf("%-5s %s: %s\n", passed ? "ok" : "FAIL", subject, finding->text);
    fflush(stdout);
    return passed;
}

/* Leaves a running proxy's store alone, so it looks only at the folder. */
static bool check_store(const char *directory, struct problem *finding)
{
    char *path = allocated(strdup(directory));
    char *nearest = path;
    struct stat status;
    while (stat(nearest, &status) != 0 && errno == ENOENT && strlen(nearest) > 1)
        nearest = dirname(nearest);
    bool usable = stat(nearest, &status) == 0;
    if (usable && !S_ISDIR(status.st_mode))
        usable = problem_set(finding, "%s is not a folder", nearest);
    else if (!usable || access(nearest, W_OK | X_OK) != 0)
        usable = problem_set(finding, "can't write in %s: %s", nearest, strerror(errno));
    else
        problem_set(finding, "%s is writable", nearest);
    free(path);
    return usable;
}

static bool check_listener(const struct tls_files *files, struct problem *finding)
{
    SSL_CTX *context = tls_context_load(TLS_LISTENER, files, finding->text, sizeof finding->text);
    if (context == NULL)
        return false;
    bool valid = X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(context))) > 0;
    problem_set(finding, "the TLS certificate %s", valid ? "and key match" : "has expired");
    SSL_CTX_free(context);
    return valid;
}

struct shared_trial {
    struct event_base *events;
    struct problem *finding;
    bool ended;
    bool answered;
};

static void on_notice(void *context, enum store_severity severity, const char *text)
{
    struct shared_trial *trial = context;
    if (severity != STORE_INFO && !trial->ended) {
        problem_set(trial->finding, "%s", text);
        trial->ended = true;
        event_base_loopbreak(trial->events);
    }
}

static void on_answer(void *context, const struct shared_answer *answer)
{
    struct shared_trial *trial = context;
    if (answer->verdict != SHARED_UNAVAILABLE && !trial->ended) {
        problem_set(trial->finding, "it answers");
        trial->ended = trial->answered = true;
        event_base_loopbreak(trial->events);
    }
}

static bool check_shared_store(const struct settings *settings, struct event_base *events,
                               struct evdns_base *dns, struct problem *finding)
{
    struct shared_trial trial = {.events = events, .finding = finding};
    struct shared_options with = settings->shared;
    with.answer = on_answer;
    with.notice = on_notice;
    with.context = &trial;
    problem_set(finding, "no answer");
    struct shared_store *shared =
        shared_open(events, dns, &with, finding->text, sizeof finding->text);
    if (shared == NULL)
        return false;
    /* It connects in the background, and turns questions away until it has. */
    const struct timeval pause = {.tv_usec = 100000};
    for (uint64_t ms = 0; !trial.ended && ms < settings->server.connect_timeout_ms; ms += 100) {
        shared_inspect(shared, (struct store_key){{0, 0}}, false, on_answer, &trial);
        event_base_loopexit(events, &pause);
        event_base_dispatch(events);
    }
    trial.ended = true;
    shared_close(shared);
    return trial.answered;
}

int check_run(const struct settings *settings, struct event_base *events, struct evdns_base *dns)
{
    struct problem finding;
    problem_set(&finding, "%s", settings_summary(settings).text);
    bool passed = report(true, "settings", &finding);
    for (size_t i = 0; i < settings->policy.rule_count; i++) {
        struct problem subject;
        problem_set(&subject, "route %s", settings->policy.rules[i].name);
        rule_describe(&settings->policy.rules[i], &finding);
        report(true, subject.text, &finding);
    }
    passed &= report(check_store(settings->store, &finding), "store", &finding);
    if (settings->server.listener_tls.cert != NULL)
        passed &=
            report(check_listener(&settings->server.listener_tls, &finding), "listener", &finding);
    for (size_t i = 0; i < settings->server.upstream_count; i++) {
        struct problem subject;
        problem_set(&subject, "broker %s", endpoint_name(&settings->upstreams[i]).text);
        passed &= report(check_broker(settings, i, &finding), subject.text, &finding);
    }
    if (settings->shared.url != NULL)
        passed &=
            report(check_shared_store(settings, events, dns, &finding), "shared store", &finding);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
