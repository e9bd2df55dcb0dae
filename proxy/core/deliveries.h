/* The rule for a delivery: is it a repeat of one that the application has acked. */
#ifndef PROXY_CORE_DELIVERIES_H
#define PROXY_CORE_DELIVERIES_H

#include "proxy/core/lane.h"

/* May be called again and again, and ahead of the message's turn. */
enum verdict delivery_judge(struct channel *channel, struct message *message);

/* `method_frame` may be rewritten. */
struct fate delivery_conclude(struct channel *channel, struct message *message,
                              enum verdict verdict, uint8_t *method_frame);

#endif
