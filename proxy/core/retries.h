/* With --consume-queues, a message that the application publishes under an id that it received
 * must come back to it. So the id is marked as republished, and deliveries of a marked id are not
 * skipped. For other replicas the message carries the mark itself, which no failure of the shared
 * store can lose. */
#ifndef PROXY_CORE_RETRIES_H
#define PROXY_CORE_RETRIES_H

#include "proxy/core/message.h"

struct engine;

#define RETRY_HEADER "x-dedup-retry"

/* A producer whose confirm was lost sends again what the application may have received meanwhile.
 * That is no retry of the application's, so each first copy is noted as it goes out. */
void retry_note_attempt(struct engine *engine, const struct message *publish);
bool retry_repeats_attempt(const struct engine *engine, const struct message *publish);

void retry_mark(struct engine *engine, struct store_key received_key);
bool retry_is_marked(const struct engine *engine, struct store_key received_key);

/* Gives a retry its header, if it needs one. False if it must be held, or wait for its properties.
 */
bool retry_carry_mark(struct message *publish);

#endif
