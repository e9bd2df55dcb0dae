#include "proxy/net/address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <string.h>

static bool is_v4(const union socket_address *address)
{
    return address->any.sa_family == AF_INET;
}

union socket_address address_from(const struct sockaddr *raw)
{
    union socket_address address = {.v6 = {0}};
    if (raw->sa_family != AF_INET6) {
        memcpy(&address.v4, raw, sizeof address.v4);
        return address;
    }
    memcpy(&address.v6, raw, sizeof address.v6);
    if (!IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr))
        return address;

    union socket_address plain = {.v4 = {.sin_family = AF_INET, .sin_port = address.v6.sin6_port}};
    plain.v4.sin_addr.s_addr = address.v6.sin6_addr.s6_addr32[3];
    return plain;
}

bool address_parse(const char *host, uint16_t port, union socket_address *address)
{
    union socket_address raw = {.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}};
    if (inet_pton(AF_INET, host, &raw.v4.sin_addr) != 1) {
        raw.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        if (inet_pton(AF_INET6, host, &raw.v6.sin6_addr) != 1)
            return false;
    }
    *address = address_from(&raw.any);
    return true;
}

union socket_address address_of_socket(int fd)
{
    union socket_address raw = {.v6 = {0}};
    socklen_t size = sizeof raw;
    getsockname(fd, &raw.any, &size);
    return address_from(&raw.any);
}

socklen_t address_size(const union socket_address *address)
{
    return is_v4(address) ? sizeof address->v4 : sizeof address->v6;
}

uint16_t address_port(const union socket_address *address)
{
    return ntohs(is_v4(address) ? address->v4.sin_port : address->v6.sin6_port);
}

static bool same_host(const union socket_address *a, const union socket_address *b)
{
    if (a->any.sa_family != b->any.sa_family)
        return false;
    if (is_v4(a))
        return a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
    return IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
}

bool address_equal(const union socket_address *a, const union socket_address *b)
{
    return same_host(a, b) && address_port(a) == address_port(b);
}

static bool is_wildcard(const union socket_address *address)
{
    if (is_v4(address))
        return address->v4.sin_addr.s_addr == htonl(INADDR_ANY);
    return IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}

bool address_is_loopback(const union socket_address *address)
{
    if (is_wildcard(address))
        return true;
    if (is_v4(address))
        return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

static bool is_on_an_interface(const union socket_address *address)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return false;
    bool found = false;
    for (const struct ifaddrs *entry = interfaces; entry && !found; entry = entry->ifa_next) {
        if (!entry->ifa_addr || entry->ifa_addr->sa_family != address->any.sa_family)
            continue;
        union socket_address own = address_from(entry->ifa_addr);
        found = same_host(&own, address);
    }
    freeifaddrs(interfaces);
    return found;
}

bool address_reaches(const union socket_address *target, const union socket_address *bound)
{
    if (address_port(target) != address_port(bound))
        return false;
    union socket_address dialled = *target;
    if (is_wildcard(target))
        address_parse(is_v4(target) ? "127.0.0.1" : "::1", address_port(target), &dialled);
    if (!is_wildcard(bound))
        return same_host(&dialled, bound);
    /* A listener on :: takes IPv4 too, but not the other way round. */
    if (is_v4(bound) && !is_v4(&dialled))
        return false;
    return address_is_loopback(&dialled) || is_on_an_interface(&dialled);
}

struct address_text address_host(const union socket_address *address)
{
    struct address_text host = {""};
    const void *bytes = &address->v6.sin6_addr;
    if (is_v4(address))
        bytes = &address->v4.sin_addr;
    inet_ntop(address->any.sa_family, bytes, host.text, sizeof host.text);
    return host;
}

struct address_text address_join(const char *host, uint16_t port)
{
    struct address_text joined;
    snprintf(joined.text, sizeof joined.text, strchr(host, ':') ? "[%.255s]:%u" : "%.255s:%u", host,
             port);
    return joined;
}

struct address_text address_format(const union socket_address *address)
{
    return address_join(address_host(address).text, address_port(address));
}
