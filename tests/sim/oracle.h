/* The checks. The models call each as the thing happens, before they write it down. */
#ifndef TESTS_SIM_ORACLE_H
#define TESTS_SIM_ORACLE_H

#include "tests/sim/world.h"

/* Publishing, at the broker */
void oracle_arrived(const struct message *message);
void oracle_routed(const struct message *message);

/* Publishing, at the client */
void oracle_confirmed(const struct message *message, bool acked);
void oracle_returned(const struct message *message);
void oracle_committed(const struct channel *channel, const struct transaction *transaction);
void oracle_channel_closed(const struct channel *channel);
void oracle_closed_cleanly(const struct channel *channel);

/* Whether the client may be told that the message is safe. */
bool oracle_is_safe(const struct message *message);

/* Whether later frames of its channel may reach the broker now. */
bool oracle_may_be_passed(const struct message *message);

/* Consuming */
void oracle_handed_over(const struct delivery *delivery);
void oracle_settled(struct delivery *delivery, enum settlement outcome);
void oracle_deliveries_at_rest(const struct channel *channel);

/* The proxy as a whole. `start` is where the new bytes begin. */
void oracle_written(const struct link *link, enum side to, size_t start);
void oracle_turn_ended(const struct replica *replica);
void oracle_prompt(const struct world *world);  /* all that was in flight has arrived */
void oracle_at_rest(const struct world *world); /* every wait has had time to end */
void oracle_all_closed(const struct world *world);
void oracle_all_stopped(const struct world *world);

#endif
