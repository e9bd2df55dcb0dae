/* Rebuilding the log and the index from the file. */
#ifndef STORE_LOAD_H
#define STORE_LOAD_H

#include "store/state.h"

/* Leaves the store ready for use, with a damaged file set aside. Otherwise returns an errno value
 * or an LMDB code: MDB_VERSION_MISMATCH for a file of a newer format. */
int load_store(struct store *store);

#endif
