/* bench-load ROLE [--OPTION VALUE]...: both ends of the benchmark's traffic. */
#include "tests/bench/load/options.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void set_option(struct options *options, const char *name, const char *value)
{
    const struct {
        const char *name;
        uint64_t *number;
        const char **text;
    } known[] = {
        {"--port", &options->port, NULL},
        {"--duration-ms", &options->duration_ms, NULL},
        {"--in-flight", &options->in_flight, NULL},
        {"--channels", &options->channels, NULL},
        {"--connections", &options->connections, NULL},
        {"--redis-port", &options->redis_port, NULL},
        {"--style", NULL, &options->style},
        {"--tls", NULL, &options->tls},
        {"--first", &options->first, NULL},
        {"--repeat-every", &options->repeat_every, NULL},
        {"--reach", &options->reach, NULL},
        {"--size", &options->size, NULL},
        {"--headers", &options->headers, NULL},
        {"--id-length", &options->id_length, NULL},
        {"--id-header", NULL, &options->id_header},
        {"--exchanges", &options->exchanges, NULL},
        {"--routing-keys", &options->routing_keys, NULL},
        {"--queue", NULL, &options->queue},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strcmp(known[i].name, name) != 0)
            continue;
        if (known[i].text) {
            *known[i].text = value;
            return;
        }
        char *end;
        *known[i].number = strtoull(value, &end, 10);
        if (end == value || *end)
            errx(2, "%s takes a number", name);
        return;
    }
    errx(2, "unknown option %s", name);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(const struct options *);
    } roles[] = {
        {"publish", run_publisher},
        {"consume", run_consumer},
        {"crowd", run_crowd},
        {"broker", run_broker},
    };
    struct options options = {
        .duration_ms = 1000,
        .in_flight = 1000,
        .channels = 1,
        .connections = 1,
        .style = "confirms",
        .repeat_every = 10,
        .reach = 100000,
        .size = 256,
        .id_length = 36,
        .queue = "bench",
    };
    for (int i = 2; i + 1 < argc; i += 2)
        set_option(&options, argv[i], argv[i + 1]);
    if (!options.in_flight || !options.channels || !options.connections || !options.reach ||
        options.repeat_every == 1)
        errx(2, "--in-flight, --channels, --connections and --reach start at 1, and "
                "--repeat-every at 2");

    signal(SIGPIPE, SIG_IGN);
    setlinebuf(stdout);
    for (size_t i = 0; argc % 2 == 0 && i < sizeof roles / sizeof *roles; i++) {
        if (strcmp(roles[i].name, argv[1]) == 0) {
            roles[i].run(&options);
            return 0;
        }
    }
    errx(2, "usage: bench-load publish|consume|crowd|broker [--OPTION VALUE]...");
}
