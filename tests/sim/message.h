/* Making up messages, and their form on the wire. */
#ifndef TESTS_SIM_MESSAGE_H
#define TESTS_SIM_MESSAGE_H

#include "tests/sim/world.h"

amqp_bytes_t exchange_name(enum exchange exchange);
amqp_bytes_t queue_name(enum queue queue);

struct content content_draw(struct world *world, bool with_ids);

/* The broker returns such a message if it is mandatory, although it accepts it. */
bool content_is_returned_falsely(const struct content *content);

/* NULL once the run has had its share of messages. */
struct message *message_new(struct world *world, struct content content, unsigned vhost);

/* As the broker sends it back: without BCC, and with the serial of the delivery, if it is one. */
amqp_bytes_t message_header_from_broker(const struct message *message,
                                        const struct delivery *delivery);

/* The next frame's worth of the body, from `offset`. */
amqp_bytes_t message_body_piece(struct world *world, const struct message *message,
                                uint32_t offset);

/* Starts a message, given the method that leads it. */
void assembly_begin(struct assembly *assembly, amqp_method_number_t method, amqp_bytes_t exchange,
                    amqp_bytes_t routing_key);

/* Takes a header or body frame and checks its bytes. True when the message is complete. */
bool assembly_add(struct world *world, struct assembly *assembly, const struct wire_frame *frame);

#endif
