#include "tests/bench/load/client.h"

#include <poll.h>

enum {
    STALL_SECONDS = 60
};

void client_await(struct link *link)
{
    if (link->ended)
        errx(1, "the connection was closed");
    bool blocked = buffer_size(&link->output) > 0 && (!link->tls || SSL_want_write(link->tls));
    struct pollfd wanted = {link->socket, blocked ? POLLIN | POLLOUT : POLLIN, 0};
    if (poll(&wanted, 1, STALL_SECONDS * 1000) <= 0)
        errx(1, "nothing moved for %d s", STALL_SECONDS);
    if (wanted.revents & ~POLLOUT)
        link_receive(link);
}

void client_surprised(const struct frame *frame)
{
    if (frame->method == AMQP_CONNECTION_CLOSE_METHOD || frame->method == AMQP_CHANNEL_CLOSE_METHOD)
        errx(1, "%s: %.*s", amqp_method_name(frame->method), frame->payload[2], frame->payload + 3);
    errx(1, "unexpected frame of type %d, method %u.%u", frame->type, frame->method >> 16,
         frame->method & 0xffff);
}

struct frame client_expect(struct link *link, amqp_method_number_t method)
{
    struct frame frame;
    do {
        while (!link_next_frame(link, &frame)) {
            link_send(link);
            client_await(link);
        }
    } while (frame.type == AMQP_FRAME_HEARTBEAT);
    if (frame.method != method)
        client_surprised(&frame);
    return frame;
}

void client_call(struct link *link, uint16_t channel, amqp_method_number_t method, void *fields)
{
    link_add_method(link, channel, method, fields);
    client_expect(link, method + 1);
}

/* In one round trip, or setting up many channels would weigh on a short run. */
static void call_on_each(struct link *link, uint64_t channels, amqp_method_number_t method,
                         void *fields)
{
    for (uint64_t channel = 1; channel <= channels; channel++)
        link_add_method(link, (uint16_t)channel, method, fields);
    for (uint64_t channel = 1; channel <= channels; channel++)
        client_expect(link, method + 1);
}

void client_connect(struct link *link, uint64_t port, SSL_CTX *tls, uint64_t channels)
{
    struct sockaddr_in address = loopback(port);
    int descriptor = socket(AF_INET, SOCK_STREAM, 0);
    if (descriptor < 0 || connect(descriptor, (struct sockaddr *)&address, sizeof address))
        err(1, "connect");
    link_open(link, descriptor, tls);
    memcpy(link_extend(link, PROTOCOL_HEADER_SIZE), PROTOCOL_HEADER, PROTOCOL_HEADER_SIZE);

    char login[] = "\0guest\0guest";
    client_expect(link, AMQP_CONNECTION_START_METHOD);
    link_add_method(link, 0, AMQP_CONNECTION_START_OK_METHOD,
                    &(amqp_connection_start_ok_t){.mechanism = amqp_cstring_bytes("PLAIN"),
                                                  .response = {sizeof login - 1, login},
                                                  .locale = amqp_cstring_bytes("en_US")});
    client_expect(link, AMQP_CONNECTION_TUNE_METHOD);
    link_add_method(link, 0, AMQP_CONNECTION_TUNE_OK_METHOD,
                    &(amqp_connection_tune_ok_t){CHANNEL_MAX, FRAME_MAX, HEARTBEAT_SECONDS});
    client_call(link, 0, AMQP_CONNECTION_OPEN_METHOD,
                &(amqp_connection_open_t){.virtual_host = amqp_cstring_bytes("/")});
    call_on_each(link, channels, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){0});
}

void client_select_confirms(struct link *link, uint64_t channels)
{
    call_on_each(link, channels, AMQP_CONFIRM_SELECT_METHOD, &(amqp_confirm_select_t){0});
}

void client_disconnect(struct link *link)
{
    client_call(link, 0, AMQP_CONNECTION_CLOSE_METHOD,
                &(amqp_connection_close_t){.reply_code = AMQP_REPLY_SUCCESS});
    link_close(link);
}
