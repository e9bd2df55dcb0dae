/* The PROXY protocol header, which tells the broker where a client really connected from. */
#ifndef PROXY_NET_PROXY_HEADER_H
#define PROXY_NET_PROXY_HEADER_H

#include "proxy/net/address.h"
#include "proxy/net/server.h"

struct proxy_header {
    char bytes[108]; /* the protocol's longest v1 line, and a terminator */
    size_t size;
};

/* The addresses are the two ends of the client's connection. Empty with PROXY_PROTOCOL_OFF. */
struct proxy_header proxy_header(enum proxy_protocol version, const union socket_address *client,
                                 const union socket_address *listener);

#endif
