/* The rule for a publish: is it a duplicate, and what follows from the answer. */
#ifndef PROXY_CORE_PUBLISHES_H
#define PROXY_CORE_PUBLISHES_H

#include "proxy/core/lane.h"

/* May be called again and again, and ahead of the message's turn. */
enum verdict publish_judge(struct channel *channel, struct message *message);

/* `method_frame` may be rewritten. */
struct fate publish_conclude(struct channel *channel, struct message *message, enum verdict verdict,
                             uint8_t *method_frame);

#endif
