/* An IPv4 or IPv6 address with its port. */
#ifndef PROXY_NET_ADDRESS_H
#define PROXY_NET_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Room for a host name or an address, with brackets and a port. */
struct address_text {
    char text[272];
};

/* An IPv4-mapped address becomes plain IPv4, so that each address has one form. */
union socket_address address_from(const struct sockaddr *raw);

/* False if `host` is a name. */
bool address_parse(const char *host, uint16_t port, union socket_address *address);

/* This end of a socket. */
union socket_address address_of_socket(int fd);

socklen_t address_size(const union socket_address *address);
uint16_t address_port(const union socket_address *address);
bool address_equal(const union socket_address *a, const union socket_address *b);

/* Also true of 0.0.0.0 and ::, which lead to loopback when dialled. */
bool address_is_loopback(const union socket_address *address);

/* Whether a connection to `target` would arrive at a listener bound to `bound`. */
bool address_reaches(const union socket_address *target, const union socket_address *bound);

struct address_text address_host(const union socket_address *address);
struct address_text address_join(const char *host, uint16_t port);
struct address_text address_format(const union socket_address *address);

#endif
