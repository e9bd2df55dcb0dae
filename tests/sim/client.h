/* A model application and its client library. It keeps to the protocol, and fails the run if the
 * proxy doesn't. */
#ifndef TESTS_SIM_CLIENT_H
#define TESTS_SIM_CLIENT_H

#include "tests/sim/world.h"

void client_connect(struct link *link);

/* Does something at random: opens, publishes, commits, consumes, settles or closes. */
void client_act(struct link *link);

/* Each of these returns false if there was nothing to do. */
bool client_read(struct link *link);
bool client_finish_writing(struct link *link);

/* Acks what it holds, and commits. */
void client_wind_down(struct link *link);
void client_close(struct link *link);
void client_die(struct link *link);

/* For the client's own files. */
void client_continue(struct channel *channel);
void client_release_deliveries(struct channel *channel, enum settlement wish);
void client_end(struct link *link, bool lossy);

#endif
