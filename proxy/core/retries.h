/* With --consume-queues, a message that the application publishes under an id that it received
 * must come back to it, on whichever replica. So the id is marked as republished, here and in the
 * shared store, and deliveries of a marked id are not skipped. */
#ifndef PROXY_CORE_RETRIES_H
#define PROXY_CORE_RETRIES_H

#include "proxy/core/message.h"

struct engine;

/* A retry that the shared store could not be told of carries its mark in this header. */
#define RETRY_HEADER "x-dedup-retry"

/* A producer whose confirm was lost sends again what the application may have received meanwhile.
 * That is no retry of the application's, so each first copy is noted as it goes out. */
void retry_note_attempt(struct engine *engine, const struct message *publish);
bool retry_repeats_attempt(const struct engine *engine, const struct message *publish);

/* Sees that other replicas will know the publish for a retry. Until then it should wait. True at
 * once for any other publish. */
bool retry_is_announced(struct message *publish);

/* The publish goes now, whatever the shared store has yet to say. */
void retry_stop_waiting(struct held *held);

bool retry_is_marked(const struct engine *engine, struct store_key received_key);

void retry_forwarded(struct engine *engine, struct message *publish);

#endif
