/* The wait for a broker's first bytes. One that takes a connection and never speaks AMQP is as good
 * as down, and usually means that an option is wrong. */
#ifndef PROXY_NET_GREETING_H
#define PROXY_NET_GREETING_H

#include "proxy/net/dial.h"

struct greeting;

struct greeting *greeting_await(struct network *network, const struct callee *callee);

/* Each of the rest frees the greeting. */

/* False if the bytes are not for the core. */
bool greeting_received(struct greeting *greeting, const void *bytes, size_t size);

/* The broker closed. `tls` is NULL on a plain connection. */
void greeting_refused(struct greeting *greeting, const struct tls *tls);

/* The proxy is closing. */
void greeting_abandon(struct greeting *greeting);

#endif
