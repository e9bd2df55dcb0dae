/* Measures the local store alone, and fills folders for the other benchmarks. */
#include "keys.h"
#include "store/local.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char usage[] =
    "usage: store-bench fill|run|mixed FOLDER IDS [PUTS_PER_COMMIT]\n"
    "  fill   leaves IDS ids in FOLDER, with a lifetime of a day\n"
    "  run    fills and reopens, then puts as many again while the first ones expire\n"
    "  mixed  the same, with a short-lived id after each long-lived one\n"
    "Prints one line of JSON.\n";

enum {
    DAY_MS = 86400000,
    IDS_PER_MS = 100, /* of the simulated clock */
    SHORT_LIFETIME_MS = 100,
    LOOKAHEAD = 16
};

struct bench {
    struct store *store;
    struct store_options options;
    struct store_time start;
    uint64_t elapsed_ms;
    uint64_t batch;
    uint64_t next_id;
    bool ticking;
    bool mixed;
    double longest_pause_ms;
    double longest_cpu_ms;
};

static double read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double anonymous_bytes(void)
{
    double kilobytes = 0;
    char line[256];
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "RssAnon:", 8) == 0)
            kilobytes = strtod(line + 8, NULL);
    if (status)
        (void)fclose(status);
    return kilobytes * 1024;
}

static void require(bool condition, const char *message)
{
    if (condition)
        return;
    (void)fprintf(stderr, "%s\n", message);
    exit(1);
}

static struct store_time now(const struct bench *bench)
{
    return (struct store_time){bench->start.wall_ms + bench->elapsed_ms,
                               bench->start.steady_ms + bench->elapsed_ms};
}

static double timed_open(struct bench *bench)
{
    char error[1024] = "";
    double started = read_ms(CLOCK_MONOTONIC);
    bench->store = store_open(&bench->options, now(bench), error, sizeof error);
    require(bench->store, error);
    return read_ms(CLOCK_MONOTONIC) - started;
}

static void put_batch(struct bench *bench, uint64_t end)
{
    uint64_t window_ms = bench->options.limits.longest_window_ms;
    for (; bench->next_id < end; bench->next_id++) {
        struct store_key key = key_of(bench->next_id);
        store_prefetch(bench->store, key_of(bench->next_id + LOOKAHEAD));
        require(!store_find(bench->store, key, &(struct store_record){0}),
                "found an id that was never put: is the folder new?");
        store_put(bench->store, STORE_PUBLISHED, key, window_ms, 0);
        if (bench->mixed)
            store_put(bench->store, STORE_RECEIVED, key_of(~bench->next_id), SHORT_LIFETIME_MS, 0);
    }
    store_commit(bench->store);
}

/* Turns of an event loop. Returns the CPU nanoseconds for each put, the sync thread's included. */
static double put_ids(struct bench *bench, uint64_t count)
{
    double cpu_started = read_ms(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t upkeep_due = 0;
    for (uint64_t end = bench->next_id + count; bench->next_id < end;) {
        double started = read_ms(CLOCK_MONOTONIC);
        double turn_cpu = read_ms(CLOCK_THREAD_CPUTIME_ID);
        bench->elapsed_ms = bench->ticking ? bench->next_id / IDS_PER_MS : 0;
        store_set_time(bench->store, now(bench));
        put_batch(bench, end - bench->next_id < bench->batch ? end : bench->next_id + bench->batch);
        if (bench->elapsed_ms >= upkeep_due)
            upkeep_due = bench->elapsed_ms + store_maintain(bench->store);
        turn_cpu = read_ms(CLOCK_THREAD_CPUTIME_ID) - turn_cpu;
        double pause = read_ms(CLOCK_MONOTONIC) - started;
        if (pause > bench->longest_pause_ms)
            bench->longest_pause_ms = pause;
        if (turn_cpu > bench->longest_cpu_ms)
            bench->longest_cpu_ms = turn_cpu;
    }
    struct store_stats stats = store_stats(bench->store);
    require(stats.write_errors == 0 && stats.evicted == 0, "the store lost ids");
    return (read_ms(CLOCK_PROCESS_CPUTIME_ID) - cpu_started) * 1e6 /
           (double)(count * (1U + bench->mixed));
}

int main(int argc, char **argv)
{
    require(argc == 4 || argc == 5, usage);
    uint64_t ids = strtoull(argv[3], NULL, 10);
    struct bench bench = {
        .start = {(uint64_t)read_ms(CLOCK_REALTIME), (uint64_t)read_ms(CLOCK_BOOTTIME)},
        .batch = argc == 5 ? strtoull(argv[4], NULL, 10) : 1000,
        .mixed = strcmp(argv[1], "mixed") == 0};
    bench.ticking = bench.mixed || strcmp(argv[1], "run") == 0;
    require(ids > 0 && bench.batch > 0 && (bench.ticking || strcmp(argv[1], "fill") == 0), usage);
    bench.options = (struct store_options){
        .directory = argv[2],
        .limits = {STORE_MOST_IDS, bench.ticking ? ids / IDS_PER_MS + 2 : DAY_MS}};

    double baseline = anonymous_bytes();
    timed_open(&bench);
    double empty_bytes = anonymous_bytes() - baseline;
    double fill_ns = put_ids(&bench, ids);
    printf("{\"ids\": %" PRIu64 ", \"empty_memory_bytes\": %.0f, \"fill_cpu_ns_per_put\": %.1f",
           ids, empty_bytes, fill_ns);
    if (bench.ticking) {
        store_close(bench.store);
        printf(", \"open_ms\": %.0f", timed_open(&bench));
        require(store_stats(bench.store).ids >= ids, "ids are missing after the restart");
        printf(", \"steady_cpu_ns_per_put\": %.1f", put_ids(&bench, ids));
    }
    printf(", \"memory_bytes_per_id\": %.2f, \"disk_bytes_per_id\": %.2f"
           ", \"longest_pause_ms\": %.2f, \"longest_pause_cpu_ms\": %.2f}\n",
           (anonymous_bytes() - baseline) / (double)ids,
           (double)store_stats(bench.store).file_bytes / (double)ids, bench.longest_pause_ms,
           bench.longest_cpu_ms);
    store_close(bench.store);
    return 0;
}
