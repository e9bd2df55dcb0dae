/* Asking the shared store for a held message's claim. The answer finds the message by its ticket,
 * so an answer for one that has gone is harmless. */
#ifndef PROXY_CORE_QUESTIONS_H
#define PROXY_CORE_QUESTIONS_H

struct held;

/* Sets the message's `remote_claim`, now and again on the answer. */
void question_ask(struct held *held);

/* Leaves the open question, if any, as if it had never been asked. */
void question_cancel(struct held *held);

#endif
