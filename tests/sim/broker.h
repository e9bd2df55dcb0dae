/* A model RabbitMQ. Where the real one would close the connection on the proxy, it fails the run.
 */
#ifndef TESTS_SIM_BROKER_H
#define TESTS_SIM_BROKER_H

#include "tests/sim/world.h"

/* Does something at random: confirms, delivers, cancels a consumer, blocks or raises an error. */
void broker_act(struct link *link);

/* Each of these returns false if there was nothing to do. */
bool broker_read(struct link *link);
bool broker_confirm_all(struct link *link);

void broker_set_blocked(struct link *link, bool blocked);

/* A message from a publisher that doesn't use the proxy. */
void broker_take_direct_publish(struct world *world);

/* The socket is gone. If `lossy`, it takes bytes in flight with it. */
void broker_end(struct link *link, bool lossy);

/* For the broker's own files. */
void broker_send(struct channel *channel, amqp_method_number_t id, void *fields);
void broker_route(struct message *message);
void broker_get(struct channel *channel, const amqp_basic_get_t *get);
void broker_settle(struct delivery *delivery, enum settlement outcome);
void broker_requeue_all(struct channel *channel);
void broker_fail_channel(struct channel *channel, uint16_t code);
void broker_stop_channels(struct link *link);

#endif
