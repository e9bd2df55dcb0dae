/* The addresses that publishes went to. The store holds only fingerprints, so `explain` finds an id
 * by trying these. They are hints: a wrong or missing one changes no verdict.
 *
 * Routing keys are kept by sender (user, vhost and exchange), so that a sender whose keys never
 * repeat pushes out only its own. */
#ifndef PROXY_OPS_ADDRESS_BOOK_H
#define PROXY_OPS_ADDRESS_BOOK_H

#include "proxy/core/policy.h"

#define BOOK_MAX_SENDERS 512
#define BOOK_MAX_KEYS_PER_SENDER 1024
#define BOOK_MAX_KEYS 4096 /* and one more for each sender that would have none */

struct address_book;
struct event_base;

/* Loads the copy in the store's folder, and keeps that copy fresh. */
struct address_book *address_book_open(struct event_base *events, const char *directory);
void address_book_close(struct address_book *book);

/* Cheap enough for every message: once full, the book takes only a sample of what is new. */
void address_book_add(struct address_book *book, const struct address *address);

/* The texts last until the next add. */
void address_book_each(const struct address_book *book,
                       void (*visit)(void *context, const struct address *address), void *context);

#endif
