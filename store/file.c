#include "store/file.h"

#include "store/region.h"
#include "store/verify.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* Only addresses: the file grows with use, and the map never has to move. */
#define MAP_BYTES ((size_t)40 << 30)

enum {
    FORMAT_KEY = 0,
    STATE_KEY = 1,
    MOST_PURGED = 256,
    SPARE_PAGES = 32,
    GROWTH_PAGES = 32
};

/* The complement tells a newer version from a damaged one. */
struct format {
    uint32_t version;
    uint32_t complement;
};

static int judge(const struct verdict *verdict)
{
    struct format format = {0};
    if (verdict->first_size == sizeof format)
        memcpy(&format, verdict->first_value, sizeof format);
    uint32_t version = format.version == ~format.complement ? format.version : 0;
    if (verdict->newer_lmdb || version > FILE_FORMAT)
        return MDB_VERSION_MISMATCH;
    return verdict->sound && (version == FILE_FORMAT || !verdict->first_value) ? 0 : MDB_CORRUPTED;
}

static int inspect_descriptor(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return errno;
    size_t size = (size_t)status.st_size;
    if (size == 0)
        return MDB_CORRUPTED;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED)
        return errno;
    struct verdict verdict = {0};
    /* Finds a bad sector with an error, where reading it would raise SIGBUS. */
    bool unreadable = madvise(bytes, size, MADV_POPULATE_READ) != 0 && errno == EFAULT;
    int error = unreadable ? MDB_CORRUPTED : verify_lmdb(bytes, size, &verdict);
    if (!error)
        error = judge(&verdict);
    munmap(bytes, size);
    return error;
}

int file_inspect(const struct folder *folder)
{
    int fd = openat(folder->fd, FOLDER_DATA, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    int error = inspect_descriptor(fd);
    close(fd);
    return error;
}

static int open_environment(struct file *file, const char *path)
{
    int error = mdb_env_set_mapsize(file->env, region_budget(MAP_BYTES));
    /* No MDB_WRITEMAP and no lock file: on a full disk, a write through a map is a SIGBUS. */
    if (error || (error = mdb_env_open(file->env, path, MDB_NOSYNC | MDB_NOLOCK, 0600)))
        return error;
    MDB_txn *txn;
    if ((error = mdb_txn_begin(file->env, NULL, MDB_RDONLY, &txn)))
        return error;
    error = mdb_dbi_open(txn, NULL, 0, &file->dbi);
    mdb_txn_abort(txn);
    int fd;
    if (error || (error = mdb_env_get_fd(file->env, &fd)))
        return error;
    struct stat status;
    if (fstat(fd, &status) != 0)
        return errno;
    file->bytes = (uint64_t)status.st_size;
    return syncer_start(&file->syncer, fd);
}

int file_open(struct file *file, const struct folder *folder)
{
    (void)signal(SIGXFSZ, SIG_IGN); /* so that `ulimit -f` is a write error like any other */
    *file = (struct file){.chunk_bytes = chunk_bytes(), .purged_below = FILE_FIRST_CHUNK};
    int error = mdb_env_create(&file->env);
    if (error || (error = open_environment(file, folder->path))) {
        mdb_env_close(file->env);
        *file = (struct file){0};
    }
    return error;
}

void file_close(struct file *file)
{
    if (!file->env)
        return;
    syncer_stop(&file->syncer);
    mdb_env_close(file->env);
    *file = (struct file){0};
}

/* On success, `number` is the key that the cursor landed on. */
static int move(MDB_cursor *cursor, MDB_cursor_op operation, uint64_t *number, MDB_val *value)
{
    uint64_t bytes = htobe64(*number);
    MDB_val key = {sizeof bytes, &bytes};
    int error = mdb_cursor_get(cursor, &key, value, operation);
    if (error)
        return error;
    memmove(&bytes, key.mv_data, sizeof bytes);
    *number = be64toh(bytes);
    return 0;
}

static int put(MDB_cursor *cursor, uint64_t number, void *data, size_t size, unsigned flags)
{
    uint64_t bytes = htobe64(number);
    return mdb_cursor_put(cursor, &(MDB_val){sizeof bytes, &bytes}, &(MDB_val){size, data}, flags);
}

static int begin(const struct file *file, unsigned flags, MDB_cursor **cursor)
{
    MDB_txn *txn;
    int error = mdb_txn_begin(file->env, NULL, flags, &txn);
    if (!error && (error = mdb_cursor_open(txn, file->dbi, cursor)))
        mdb_txn_abort(txn);
    return error;
}

/* Commits, unless there is an error to pass on. */
static int end(MDB_cursor *cursor, int error)
{
    MDB_txn *txn = mdb_cursor_txn(cursor);
    mdb_cursor_close(cursor);
    if (!error)
        return mdb_txn_commit(txn);
    mdb_txn_abort(txn);
    return error;
}

static uint64_t state_checksum(const struct file_state *state)
{
    return XXH3_64bits(state, offsetof(struct file_state, checksum));
}

int file_read_state(const struct file *file, struct file_state *state)
{
    MDB_cursor *cursor;
    int error = begin(file, MDB_RDONLY, &cursor);
    if (error)
        return error;
    uint64_t number = FORMAT_KEY;
    MDB_val value;
    if ((error = move(cursor, MDB_FIRST, &number, &value)))
        return end(cursor, error);
    if (move(cursor, MDB_NEXT, &number, &value) || number != STATE_KEY ||
        value.mv_size != sizeof *state)
        return end(cursor, MDB_CORRUPTED);
    memcpy(state, value.mv_data, sizeof *state);
    return end(cursor, state->checksum == state_checksum(state) ? 0 : MDB_CORRUPTED);
}

int file_read_chunks(struct file *file, uint64_t first, file_visit_fn *visit, void *context)
{
    MDB_cursor *cursor;
    int error = begin(file, MDB_RDONLY, &cursor);
    if (error)
        return error;
    uint64_t number = FILE_FIRST_CHUNK;
    MDB_val value;
    error = move(cursor, MDB_SET_RANGE, &number, &value);
    for (; !error; error = move(cursor, MDB_NEXT, &number, &value)) {
        if (!chunk_is_sound(value.mv_data, value.mv_size, number))
            return end(cursor, MDB_CORRUPTED);
        file->last_number = number;
        if (number >= first && (error = visit(context, number, value.mv_data)))
            break;
    }
    return end(cursor, error == MDB_NOTFOUND ? 0 : error);
}

int file_grow(struct file *file, size_t pages)
{
    size_t bytes = pages * (file->chunk_bytes + LMDB_PAGE_HEADER);
    int error = posix_fallocate(file->syncer.fd, (off_t)file->bytes, (off_t)bytes);
    if (!error)
        file->bytes += bytes;
    return error;
}

int file_make_room(struct file *file, size_t chunks)
{
    MDB_stat tree;
    int error = mdb_env_stat(file->env, &tree);
    if (error)
        return error;
    uint64_t needed = tree.ms_branch_pages + tree.ms_leaf_pages + tree.ms_overflow_pages + chunks;
    needed += SPARE_PAGES + needed / 256; /* the list of free pages takes pages too */
    uint64_t pages = file->bytes / tree.ms_psize;
    return needed <= pages ? 0 : file_grow(file, needed - pages + GROWTH_PAGES);
}

static int write_state(MDB_cursor *cursor, struct file_state state)
{
    struct format format = {FILE_FORMAT, ~(uint32_t)FILE_FORMAT};
    state.checksum = state_checksum(&state);
    int error = put(cursor, FORMAT_KEY, &format, sizeof format, 0);
    return error ? error : put(cursor, STATE_KEY, &state, sizeof state, 0);
}

/* Lowers `below` if the bound stops it early. */
static int purge(MDB_cursor *cursor, uint64_t *below)
{
    for (int purged = 0;; purged++) {
        uint64_t number = FILE_FIRST_CHUNK;
        int error = move(cursor, MDB_SET_RANGE, &number, &(MDB_val){0});
        if (error || number >= *below)
            return error == MDB_NOTFOUND ? 0 : error;
        if (purged == MOST_PURGED) {
            *below = number;
            return 0;
        }
        if ((error = mdb_cursor_del(cursor, 0)))
            return error;
    }
}

static int apply(const struct file *file, MDB_cursor *cursor, struct file_change change)
{
    if (!change.chunk) {
        int error = move(cursor, MDB_SET_KEY, &change.number, &(MDB_val){0});
        return error ? error : mdb_cursor_del(cursor, 0);
    }
    chunk_sign(change.chunk, change.number);
    return put(cursor, change.number, change.chunk, file->chunk_bytes,
               change.number > file->last_number ? MDB_APPEND : 0);
}

/* A chunk has a page to itself, which LMDB leaves in place until that chunk changes. With no other
 * writer, its address therefore outlasts the transaction. */
static int locate(const struct file *file, struct file_change *changes, size_t count)
{
    MDB_cursor *cursor;
    int error = begin(file, MDB_RDONLY, &cursor);
    if (error)
        return error;
    for (size_t i = 0; i < count && changes[i].chunk && !error; i++) {
        MDB_val value = {0};
        error = move(cursor, MDB_SET_KEY, &changes[i].number, &value);
        changes[i].stored = value.mv_data;
    }
    return end(cursor, error);
}

int file_write(struct file *file, const struct file_state *state, struct file_change *changes,
               size_t count)
{
    MDB_cursor *cursor;
    int error = begin(file, 0, &cursor);
    if (error)
        return error;
    uint64_t purged_below = state ? state->head_number : file->purged_below;
    if (state && !(error = write_state(cursor, *state)))
        error = purge(cursor, &purged_below);
    for (size_t i = 0; i < count && !error; i++)
        error = apply(file, cursor, changes[i]);
    if ((error = end(cursor, error)))
        return error;

    syncer_note_write(&file->syncer);
    file->purged_below = purged_below;
    if (count > 0 && changes[count - 1].number > file->last_number)
        file->last_number = changes[count - 1].number;
    MDB_envinfo info;
    mdb_env_info(file->env, &info);
    uint64_t bytes = (info.me_last_pgno + 1) * (file->chunk_bytes + LMDB_PAGE_HEADER);
    if (bytes > file->bytes)
        file->bytes = bytes;
    /* The caller's old addresses are void by now, so a failure here is beyond a retry. */
    return locate(file, changes, count) ? MDB_PANIC : 0;
}
