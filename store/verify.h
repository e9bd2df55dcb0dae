/* A check of an LMDB file's structure, made before LMDB sees it.
 *
 * LMDB trusts its file. On a damaged one it may crash, at once or at some later write, and it has
 * no check of its own. So this reads LMDB 0.9's page layout, with every access bounded. */
#ifndef STORE_VERIFY_H
#define STORE_VERIFY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LMDB_PAGE_HEADER = 16,
    LMDB_LARGEST_PAGE = 32768
};

struct verdict {
    bool sound;
    bool newer_lmdb;
    /* The value of the lowest key, if it could be reached, even in a file that is not sound. */
    const void *first_value;
    size_t first_size;
};

/* The page size of the files that LMDB creates on this machine. */
size_t lmdb_page_bytes(void);

/* Sound means one unnamed database with 8-byte keys. Returns ENOMEM or 0. */
int verify_lmdb(const void *file, size_t size, struct verdict *verdict);

#endif
