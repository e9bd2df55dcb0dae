#include "proxy/net/proxy_header.h"

#include <stdio.h>
#include <string.h>

static void append(struct proxy_header *header, const void *bytes, size_t size)
{
    memcpy(header->bytes + header->size, bytes, size);
    header->size += size;
}

static struct proxy_header text_header(const union socket_address *client,
                                       const union socket_address *listener)
{
    struct proxy_header header;
    header.size =
        (size_t)snprintf(header.bytes, sizeof header.bytes, "PROXY TCP%c %.39s %.39s %u %u\r\n",
                         client->any.sa_family == AF_INET ? '4' : '6', address_host(client).text,
                         address_host(listener).text, address_port(client), address_port(listener));
    return header;
}

static struct proxy_header binary_header(const union socket_address *client,
                                         const union socket_address *listener)
{
    static const char signature_and_command[13] = "\r\n\r\n\0\r\nQUIT\n\x21";
    static const uint8_t tcp4_and_length[] = {0x11, 0, 12};
    static const uint8_t tcp6_and_length[] = {0x21, 0, 36};

    struct proxy_header header = {.size = 0};
    append(&header, signature_and_command, sizeof signature_and_command);
    if (client->any.sa_family == AF_INET) {
        append(&header, tcp4_and_length, sizeof tcp4_and_length);
        append(&header, &client->v4.sin_addr, sizeof client->v4.sin_addr);
        append(&header, &listener->v4.sin_addr, sizeof listener->v4.sin_addr);
    } else {
        append(&header, tcp6_and_length, sizeof tcp6_and_length);
        append(&header, &client->v6.sin6_addr, sizeof client->v6.sin6_addr);
        append(&header, &listener->v6.sin6_addr, sizeof listener->v6.sin6_addr);
    }
    const uint16_t ports[] = {htons(address_port(client)), htons(address_port(listener))};
    append(&header, ports, sizeof ports);
    return header;
}

struct proxy_header proxy_header(enum proxy_protocol version, const union socket_address *client,
                                 const union socket_address *listener)
{
    if (version == PROXY_PROTOCOL_V1)
        return text_header(client, listener);
    if (version == PROXY_PROTOCOL_V2)
        return binary_header(client, listener);
    return (struct proxy_header){.size = 0};
}
