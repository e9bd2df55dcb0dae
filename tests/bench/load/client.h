/* The blocking steps of an AMQP client. */
#ifndef TESTS_BENCH_LOAD_CLIENT_H
#define TESTS_BENCH_LOAD_CLIENT_H

#include "tests/bench/load/link.h"

/* Logs in as guest, and opens channels 1 to `channels`. */
void client_connect(struct link *link, uint64_t port, SSL_CTX *tls, uint64_t channels);
void client_select_confirms(struct link *link, uint64_t channels);
void client_disconnect(struct link *link);

/* Waits for input and reads it, or for room to send the output that is left. */
void client_await(struct link *link);

/* Waits for a frame other than a heartbeat, which must be this method. */
struct frame client_expect(struct link *link, amqp_method_number_t method);

/* Sends a method, and waits for the one that answers it. */
void client_call(struct link *link, uint16_t channel, amqp_method_number_t method, void *fields);

_Noreturn void client_surprised(const struct frame *frame);

#endif
