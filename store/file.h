/* The LMDB file: the format, the saved state and the chunks, under 8-byte big-endian keys.
 *
 * Functions that return an int give 0, an errno value or an LMDB code. */
#ifndef STORE_FILE_H
#define STORE_FILE_H

#include "store/chunk.h"
#include "store/clock.h"
#include "store/folder.h"
#include "store/syncer.h"

#include <lmdb.h>

#define FILE_FORMAT 1
#define FILE_FIRST_CHUNK 2

struct file_state {
    struct clock_anchor clock;
    uint64_t head_number; /* records before this chunk and slot are gone, deleted yet or not */
    uint64_t head_slot;
    uint64_t checksum;
};

struct file {
    MDB_env *env; /* NULL while there is no file */
    MDB_dbi dbi;
    struct syncer syncer;
    size_t chunk_bytes;
    uint64_t bytes;
    uint64_t last_number;  /* the highest chunk number written */
    uint64_t purged_below; /* no chunk with a lower number is left */
};

struct file_change {
    uint64_t number;
    struct chunk *chunk;        /* NULL deletes it */
    const struct chunk *stored; /* set by file_write: valid until the chunk is changed again */
};

/* Reads without LMDB and changes nothing. ENOENT, MDB_CORRUPTED and MDB_VERSION_MISMATCH mean a
 * file that is missing, damaged or newer. */
int file_inspect(const struct folder *folder);

/* Opens a file that passed inspection, or creates one. */
int file_open(struct file *file, const struct folder *folder);
void file_close(struct file *file);

/* MDB_NOTFOUND if nothing was ever written. */
int file_read_state(const struct file *file, struct file_state *state);

/* Visits the chunks from `first` on, in order, until a visit fails. They stay mapped. */
typedef int file_visit_fn(void *context, uint64_t number, const struct chunk *chunk);
int file_read_chunks(struct file *file, uint64_t first, file_visit_fn *visit, void *context);

int file_grow(struct file *file, size_t pages);

/* Allocates disk for more chunks, keeping back the few pages that deleting needs. */
int file_make_room(struct file *file, size_t chunks);

/* One transaction. Given a state, it also deletes a bounded number of chunks before the head. */
int file_write(struct file *file, const struct file_state *state, struct file_change *changes,
               size_t count);

#endif
