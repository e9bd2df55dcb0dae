/* A store in a temporary folder, with clocks that the test moves. */
#ifndef TESTS_STORE_FIXTURE_H
#define TESTS_STORE_FIXTURE_H

#include "keys.h"
#include "store/local.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/resource.h>

#include <cmocka.h>

#define SECOND UINT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

struct fixture {
    struct store *store;
    struct store_limits limits;
    struct store_time now;
    char folder[256];
    char data_path[300];
    char error[1024];
    char last_notice[1024];
    unsigned notices[STORE_ERROR + 1];
};

/* The store is not open yet. The limits are 10 million ids and an hour. */
int fixture_setup(void **state);
int fixture_teardown(void **state);

struct store *try_open(struct fixture *fixture);
void close_store(struct fixture *fixture);

/* Closes the store first if it is open. */
void open_store(struct fixture *fixture);

/* Opens the files as they are now, with nothing that closing would have written. */
void kill_and_reopen(struct fixture *fixture);

void empty_folder(const struct fixture *fixture);
unsigned count_files(const struct fixture *fixture);

/* The caller frees the result. */
char *read_whole(const char *path, size_t *size);
void write_whole(const char *path, const char *bytes, size_t size);

/* Makes writes past this offset fail, in any file. RLIM_INFINITY lifts the limit. */
void limit_files(rlim_t bytes);

void advance(struct fixture *fixture, uint64_t ms);
void maintain_fully(struct fixture *fixture);

/* Puts ids from `first` up to `end`, each with itself as the detail, and commits every hundred. */
void put_ids(struct fixture *fixture, uint64_t first, uint64_t end, uint64_t lifetime_ms);
bool holds(struct fixture *fixture, uint64_t id);
uint64_t count_held(struct fixture *fixture, uint64_t first, uint64_t end);

/* Asserts that the ids held, of those below `end`, are the newest ones. Returns how many. */
uint64_t assert_newest_held(struct fixture *fixture, uint64_t end);

#endif
