/* Who waits in a lane, for how long, and who may pass whom. */
#ifndef PROXY_CORE_WAITING_H
#define PROXY_CORE_WAITING_H

#include "proxy/core/lane.h"

/* How long a copy waits for its first, and a close for its confirms. */
#define WAIT_LIMIT_MS 5000

/* Judges a message that has just been described, or holds it. */
void waiting_admit_message(struct channel *channel, enum side from, struct message *message,
                           struct frames frames, bool complete);
void waiting_admit_method(struct channel *channel, enum side from, const struct frame *frame);

/* Lets a message that is not at the head of its queue ask the shared store already. */
void waiting_judge_ahead(struct held *held);

/* Lets go whatever can go now. */
void waiting_release(struct channel *channel, enum side from);

void waiting_wake_all(struct channel *channel, enum side from);
void waiting_tick(struct channel *channel, enum side from);
void waiting_discard(struct channel *channel, enum side from, enum place place);

#endif
