/* The stand-in broker's side of one connection. It confirms each publish as soon as it has read it,
 * and gives a consumer as many messages as it can take, for a set time. */
#ifndef TESTS_BENCH_LOAD_PEER_H
#define TESTS_BENCH_LOAD_PEER_H

#include "tests/bench/load/census.h"
#include "tests/bench/load/options.h"

struct peer;

struct peer *peer_open(int socket, SSL_CTX *tls, const struct options *options,
                       struct census *census);
void peer_close(struct peer *peer);

/* Reads, answers and delivers what it can without waiting. */
void peer_serve(struct peer *peer);

const struct link *peer_link(const struct peer *peer);

#endif
