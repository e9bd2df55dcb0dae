/* Getting records into the file, and what happens when that fails. */
#ifndef STORE_WRITER_H
#define STORE_WRITER_H

#include "store/state.h"

/* Writes the chunks that are in RAM. After a failure, it tries again only once a second. */
void writer_flush(struct store *store);

/* Starts a new tail, forgetting the oldest records if there is no other way. */
void writer_next_chunk(struct store *store);

/* The state to save, with the head where it is now. */
struct file_state writer_state(const struct store *store);

/* One transaction, after which `state` is the saved one. */
int writer_write(struct store *store, const struct file_state *state, struct file_change *changes,
                 size_t count);

/* Counts and reports an error, and gives up a file that is beyond use. */
void writer_fail(struct store *store, int error);

/* Deletes spent chunks, and recovers from failures. True if there is more to do at once. */
bool writer_maintain(struct store *store);

#endif
