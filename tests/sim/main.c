/* sim [--keep-going] FIRST COUNT   runs seeds, and traces the first that fails
 * sim SEED                         traces one seed */
#include "tests/sim/run.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SPLIT_EVERY = 4,

    ENDLESS_LOOP_S = 300,
    ENOUGH_TO_SEE_ALL = 2000
};

/* Seeds run in a child, so that even a crash of the core leaves the seed known. */
struct progress {
    uint64_t seed;
    uint64_t sightings[SIGHTINGS];
};

static void check_seed(uint64_t seed, uint64_t sightings[SIGHTINGS])
{
    alarm(ENDLESS_LOOP_S);
    if (seed % SPLIT_EVERY != 0) {
        run_seed(seed, NULL, sightings);
        return;
    }
    static struct ledger ledger;
    memset(&ledger, 0, offsetof(struct ledger, entries));
    run_seed(seed, &ledger, sightings);
    TRACE("the same run again, with the input split elsewhere");
    ledger.repeating = true;
    run_seed(seed, &ledger, sightings);
}

/* On failure, progress names the seed. */
static bool check_seeds_until(struct progress *progress, uint64_t end)
{
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        for (; progress->seed < end; progress->seed++)
            check_seed(progress->seed, progress->sightings);
        exit(EXIT_SUCCESS);
    }
    int status = 0;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child, "can't run a child process");
    return status == 0;
}

/* A check that nothing reaches proves nothing. */
static bool report_sightings(const uint64_t sightings[SIGHTINGS])
{
    static const char *const names[SIGHTINGS] = {
        [SAW_PUBLISH] = "publishes",
        [SAW_DROP] = "drops",
        [SAW_WAIT] = "waits",
        [SAW_TAKEOVER] = "copies forwarded after being passed",
        [SAW_COMMIT] = "commits",
        [SAW_RETRY] = "republishes",
        [SAW_DELIVERY] = "deliveries",
        [SAW_SKIP] = "skipped deliveries",
        [SAW_AUDIT] = "audit copies",
        [SAW_HELD_LIMIT] = "refusals at the held limit",
        [SAW_BACKPRESSURE] = "reads put off by backpressure",
        [SAW_COMPARISON] = "comparisons with a split repeat",
    };
    bool all = true;
    for (unsigned i = 0; i < SIGHTINGS; i++) {
        printf("%12" PRIu64 " %s\n", sightings[i], names[i]);
        all = all && sightings[i] > 0;
    }
    return all;
}

static int check_range(struct progress *progress, uint64_t count, bool keep_going)
{
    uint64_t end = progress->seed + count;
    uint64_t failures = 0;
    while (!check_seeds_until(progress, end)) {
        if (!keep_going) {
            tracing = true;
            check_seeds_until(progress, progress->seed + 1);
        }
        printf("seed %" PRIu64 " failed\n", progress->seed);
        failures++;
        if (!keep_going || ++progress->seed >= end)
            return EXIT_FAILURE;
    }
    printf("%" PRIu64 " seeds, %" PRIu64 " failed\n", count, failures);
    bool thorough = report_sightings(progress->sightings) || count < ENOUGH_TO_SEE_ALL;
    return failures == 0 && thorough ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool parse_number(const char *text, uint64_t *number)
{
    char *end = NULL;
    *number = strtoull(text, &end, 10);
    return end != text && *end == '\0';
}

int main(int argc, char **argv)
{
    /* Otherwise most of the time goes to mapping each engine's buffers anew. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    struct progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(progress != MAP_FAILED, "out of memory");

    if (argc == 2 && parse_number(argv[1], &progress->seed)) {
        tracing = true;
        check_seed(progress->seed, progress->sightings);
        return EXIT_SUCCESS;
    }
    bool keep_going = argc == 4 && strcmp(argv[1], "--keep-going") == 0;
    uint64_t count = 0;
    if ((argc == 3 || keep_going) && parse_number(argv[argc - 2], &progress->seed) &&
        parse_number(argv[argc - 1], &count))
        return check_range(progress, count, keep_going);
    fputs("usage: sim SEED | sim [--keep-going] FIRST COUNT\n", stderr);
    return 2;
}
