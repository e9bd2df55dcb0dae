#include "proxy/check.h"
#include "proxy/net/resolver.h"
#include "proxy/ops/admin.h"
#include "proxy/ops/command_line.h"
#include "proxy/ops/memory.h"
#include "proxy/service.h"

#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static void prepare_process(void)
{
    /* With a standard stream closed, the store or a client would get its number, and the log. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) != stream)
            exit(EXIT_FAILURE);
    signal(SIGPIPE, SIG_IGN);
}

static void log_libevent(int severity, const char *message)
{
    log_line(severity >= EVENT_LOG_WARN ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG, "libevent: %s",
             message);
}

static int usage_error(const struct problem *problem)
{
    fprintf(stderr, "amqp-dedup: %s\nTry amqp-dedup --help.\n", problem->text);
    return EXIT_USAGE;
}

static int run_with_settings(const struct command_line *line)
{
    struct problem problem;
    struct settings *settings = settings_load(line->flags, &problem);
    if (settings == NULL)
        return usage_error(&problem);
    log_configure(settings->log_format, settings->log_level);
    settings_log_unknown_variables();

    event_set_log_callback(log_libevent);
    struct event_base *events = allocated(event_base_new());
    struct evdns_base *dns = resolver_new(events);
    int status = line->command == COMMAND_CHECK ? check_run(settings, events, dns)
                                                : service_run(settings, line->flags, events, dns);
    resolver_free(events, dns);
    event_base_free(events);
    settings_free(settings);
    return status;
}

static int run_admin_command(const struct command_line *line)
{
    struct problem problem;
    char *store = settings_find_store(line->flags, &problem);
    if (store == NULL)
        return usage_error(&problem);
    int status = admin_client_run(store, line->request, line->json);
    free(store);
    return status;
}

static int run(const struct command_line *line)
{
    switch (line->command) {
    case COMMAND_HELP:
        command_line_print_help(stdout);
        return EXIT_SUCCESS;
    case COMMAND_VERSION:
        puts("amqp-dedup " AMQP_DEDUP_VERSION);
        return EXIT_SUCCESS;
    case COMMAND_ADMIN:
        return run_admin_command(line);
    default:
        return run_with_settings(line);
    }
}

int main(int argc, char **argv)
{
    prepare_process();
    struct command_line line;
    struct problem problem;
    int status =
        command_line_parse(&line, argc, argv, &problem) ? run(&line) : usage_error(&problem);
    command_line_free(&line);
    return status;
}
