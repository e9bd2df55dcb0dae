/* A model's end of its socket to the proxy. */
#ifndef TESTS_SIM_PIPE_H
#define TESTS_SIM_PIPE_H

#include "tests/sim/world.h"

void pipe_send_method(struct link *link, enum side from, uint16_t channel, amqp_method_number_t id,
                      void *fields);
void pipe_send_frame(struct link *link, enum side from, uint8_t type, uint16_t channel,
                     amqp_bytes_t payload);

/* Sets the moment when the proxy has read all that this side has sent so far. */
void pipe_note_when_fed(struct link *link, enum side from, struct moment *moment);
void pipe_pass_milestones(struct world *world, struct pipe *pipe);

/* False if no whole frame has come. */
bool pipe_receive(struct link *link, enum side to, struct wire_frame *frame);

/* Closes the model's end. If `lossy`, what the proxy has not read is cut at any byte. */
void pipe_hang_up(struct link *link, enum side side, bool lossy);

#endif
