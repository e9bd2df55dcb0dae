/* Many quiet connections. Each publishes one message when it opens. Then, for each line on the
 * standard input, they take turns to publish for a set time, and report how long confirms took. */
#include "tests/bench/load/client.h"
#include "tests/bench/load/source.h"

#include <stdio.h>
#include <unistd.h>

enum {
    MAX_TURNS = 1000000,
    PAUSE_US = 100 /* so that the turns fall at all points of a busy neighbour's cycle */
};

static double take_turn(struct source *source, struct link *link)
{
    uint64_t start = now_ns();
    source_write(source, link, 1, source_next(source), 0);
    client_expect(link, AMQP_BASIC_ACK_METHOD);
    return seconds_since(start);
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void time_turns(struct source *source, struct link *links, const struct options *options)
{
    double *waits = allocated(calloc(MAX_TURNS, sizeof *waits));
    source_start_clock(source);
    size_t count = 0;
    do {
        waits[count++] = take_turn(source, &links[source->sent % options->connections]);
        usleep(PAUSE_US);
    } while (count < MAX_TURNS && source_is_running(source));

    qsort(waits, count, sizeof *waits, by_value);
    printf("{\"median\": %.9f, \"p99\": %.9f, \"longest\": %.9f}\n", waits[count / 2],
           waits[count * 99 / 100], waits[count - 1]);
    source_report(source);
    free(waits);
}

void run_crowd(const struct options *options)
{
    SSL_CTX *tls = tls_context(options->tls, false);
    struct source source;
    source_open(&source, options, AMQP_BASIC_PUBLISH_METHOD);
    struct link *links = allocated(calloc(options->connections, sizeof *links));
    for (size_t i = 0; i < options->connections; i++) {
        client_connect(&links[i], options->port, tls, 1);
        client_select_confirms(&links[i], 1);
        take_turn(&source, &links[i]);
    }
    source_report(&source);

    while (getchar() != EOF)
        time_turns(&source, links, options);

    for (size_t i = 0; i < options->connections; i++)
        client_disconnect(&links[i]);
    free(links);
    source_close(&source);
    SSL_CTX_free(tls);
}
