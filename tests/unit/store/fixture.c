#include "fixture.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int fixture_setup(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof *fixture);
    fixture->limits = (struct store_limits){.max_ids = 10000000, .longest_window_ms = HOUR};
    fixture->now = (struct store_time){.wall_ms = 20000 * DAY, .steady_ms = 3 * DAY};
    const char *parent = getenv("TMPDIR");
    (void)snprintf(fixture->folder, sizeof fixture->folder, "%s/amqp-dedup-store-XXXXXX",
                   parent ? parent : "/tmp");
    assert_non_null(mkdtemp(fixture->folder));
    (void)snprintf(fixture->data_path, sizeof fixture->data_path, "%s/data.mdb", fixture->folder);
    return 0;
}

int fixture_teardown(void **state)
{
    struct fixture *fixture = *state;
    limit_files(RLIM_INFINITY);
    close_store(fixture);
    empty_folder(fixture);
    int result = rmdir(fixture->folder);
    free(fixture);
    return result;
}

static void take_notice(void *context, enum store_severity severity, const char *text)
{
    struct fixture *fixture = context;
    fixture->notices[severity]++;
    (void)snprintf(fixture->last_notice, sizeof fixture->last_notice, "%s", text);
}

struct store *try_open(struct fixture *fixture)
{
    struct store_options options = {fixture->folder, fixture->limits, take_notice, fixture};
    return store_open(&options, fixture->now, fixture->error, sizeof fixture->error);
}

void close_store(struct fixture *fixture)
{
    store_close(fixture->store);
    fixture->store = NULL;
}

void open_store(struct fixture *fixture)
{
    close_store(fixture);
    fixture->store = try_open(fixture);
    if (!fixture->store)
        fail_msg("%s", fixture->error);
}

char *read_whole(const char *path, size_t *size)
{
    int fd = open(path, O_RDONLY);
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    *size = (size_t)status.st_size;
    char *bytes = malloc(*size + 1);
    assert_int_equal(read(fd, bytes, *size), *size);
    close(fd);
    return bytes;
}

void write_whole(const char *path, const char *bytes, size_t size)
{
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(write(fd, bytes, size), size);
    close(fd);
}

void kill_and_reopen(struct fixture *fixture)
{
    limit_files(RLIM_INFINITY);
    size_t size = 0;
    char *bytes =
        access(fixture->data_path, F_OK) == 0 ? read_whole(fixture->data_path, &size) : NULL;
    close_store(fixture);
    empty_folder(fixture);
    if (bytes)
        write_whole(fixture->data_path, bytes, size);
    free(bytes);
    open_store(fixture);
}

static unsigned visit_files(const struct fixture *fixture, bool remove)
{
    unsigned count = 0;
    DIR *folder = opendir(fixture->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        count++;
        if (remove)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    if (folder)
        closedir(folder);
    return count;
}

void empty_folder(const struct fixture *fixture)
{
    visit_files(fixture, true);
}

unsigned count_files(const struct fixture *fixture)
{
    return visit_files(fixture, false);
}

void limit_files(rlim_t bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

void advance(struct fixture *fixture, uint64_t ms)
{
    fixture->now.wall_ms += ms;
    fixture->now.steady_ms += ms;
    if (fixture->store)
        store_set_time(fixture->store, fixture->now);
}

void maintain_fully(struct fixture *fixture)
{
    for (int steps = 0; store_maintain(fixture->store) == 0; steps++)
        assert_true(steps < 10000);
}

void put_ids(struct fixture *fixture, uint64_t first, uint64_t end, uint64_t lifetime_ms)
{
    for (uint64_t id = first; id < end; id++) {
        store_put(fixture->store, STORE_PUBLISHED, key_of(id), lifetime_ms, id);
        if (id % 100 == 99)
            store_commit(fixture->store);
    }
    store_commit(fixture->store);
}

bool holds(struct fixture *fixture, uint64_t id)
{
    struct store_record record;
    if (!store_find(fixture->store, key_of(id), &record))
        return false;
    assert_int_equal(record.detail, id);
    return true;
}

uint64_t count_held(struct fixture *fixture, uint64_t first, uint64_t end)
{
    uint64_t count = 0;
    for (uint64_t id = first; id < end; id++)
        count += holds(fixture, id);
    return count;
}

uint64_t assert_newest_held(struct fixture *fixture, uint64_t end)
{
    uint64_t count = count_held(fixture, 0, end);
    assert_int_equal(count_held(fixture, end - count, end), count);
    return count;
}
