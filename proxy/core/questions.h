/* Questions to the shared store. A held message has at most one open, and the answer finds it by
 * its ticket, so an answer for a message that has gone is harmless. */
#ifndef PROXY_CORE_QUESTIONS_H
#define PROXY_CORE_QUESTIONS_H

#include "proxy/core/keymap.h"
#include "proxy/core/message.h"

struct question {
    struct keymap_node node;
    enum remote *answer; /* NULL unless open */
};

/* Each sets the message's `remote_claim` or `remote_mark`, now and again on the answer. */
void question_claim(struct held *held);
void question_probe(struct held *held, struct store_key key);
void question_mark(struct held *held, struct store_key key);

/* Leaves the open question, if any, as if it had never been asked. */
void question_cancel(struct held *held);

#endif
