#include "tests/bench/load/link.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum {
    INPUT_CAPACITY = 4 * FRAME_MAX,
    TLS_RECORD_MAX = 16384
};

struct sockaddr_in loopback(uint64_t port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

SSL_CTX *tls_context(const char *pem_file, bool server)
{
    if (!pem_file)
        return NULL;
    SSL_CTX *context = allocated(SSL_CTX_new(server ? TLS_server_method() : TLS_client_method()));
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    /* One cipher, so that no proxy wins by preferring a cheaper one. */
    if (!SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(context, "TLS_AES_256_GCM_SHA384") ||
        !SSL_CTX_use_certificate_chain_file(context, pem_file) ||
        !SSL_CTX_use_PrivateKey_file(context, pem_file, SSL_FILETYPE_PEM))
        errx(1, "cannot set up TLS with %s", pem_file);
    return context;
}

void link_open(struct link *link, int socket, SSL_CTX *tls)
{
    int on = 1;
    if (setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
        fcntl(socket, F_SETFL, O_NONBLOCK))
        err(1, "socket options");
    *link = (struct link){
        .socket = socket,
        .input = {.bytes = allocated(malloc(INPUT_CAPACITY)), .capacity = INPUT_CAPACITY},
    };
    if (!tls)
        return;
    link->tls = allocated(SSL_new(tls));
    SSL_set_fd(link->tls, socket);
    if (SSL_is_server(link->tls))
        SSL_set_accept_state(link->tls);
    else
        SSL_set_connect_state(link->tls);
}

void link_close(struct link *link)
{
    SSL_free(link->tls);
    close(link->socket);
    free(link->input.bytes);
    free(link->output.bytes);
}

static void compact(struct buffer *buffer)
{
    if (buffer->start == 0)
        return;
    memmove(buffer->bytes, buffer->bytes + buffer->start, buffer_size(buffer));
    buffer->end -= buffer->start;
    buffer->start = 0;
}

uint8_t *link_extend(struct link *link, size_t size)
{
    struct buffer *output = &link->output;
    if (output->end + size > output->capacity)
        compact(output);
    if (output->end + size > output->capacity) {
        output->capacity = 2 * (output->end + size);
        output->bytes = allocated(realloc(output->bytes, output->capacity));
    }
    output->end += size;
    return output->bytes + output->end - size;
}

uint8_t *link_add_frame(struct link *link, uint8_t type, uint16_t channel, size_t size)
{
    uint8_t *frame = link_extend(link, size + FRAME_OVERHEAD);
    frame[0] = type;
    put_number(frame + 1, 2, channel);
    put_number(frame + 3, 4, size);
    frame[FRAME_HEADER_SIZE + size] = AMQP_FRAME_END;
    return frame + FRAME_HEADER_SIZE;
}

void link_add_method(struct link *link, uint16_t channel, amqp_method_number_t method, void *fields)
{
    uint8_t encoded[1024];
    int size = amqp_encode_method(method, fields, (amqp_bytes_t){sizeof encoded, encoded});
    if (size < 0)
        errx(1, "cannot encode %s", amqp_method_name(method));
    uint8_t *payload =
        link_add_frame(link, AMQP_FRAME_METHOD, channel, METHOD_ID_SIZE + (size_t)size);
    put_number(payload, METHOD_ID_SIZE, method);
    memcpy(payload + METHOD_ID_SIZE, encoded, (size_t)size);
}

void link_add_ack(struct link *link, uint16_t channel, uint64_t tag, bool multiple)
{
    uint8_t *payload = link_add_frame(link, AMQP_FRAME_METHOD, channel, METHOD_ID_SIZE + 9);
    put_number(payload, METHOD_ID_SIZE, AMQP_BASIC_ACK_METHOD);
    put_number(payload + METHOD_ID_SIZE, 8, tag);
    payload[METHOD_ID_SIZE + 8] = multiple;
}

/* How many bytes a read or write moved. */
static size_t moved(struct link *link, ssize_t result)
{
    if (result > 0)
        return (size_t)result;
    if (link->tls) {
        int error = SSL_get_error(link->tls, (int)result);
        link->ended |= error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE;
    } else {
        link->ended |= result == 0 || errno != EAGAIN;
    }
    return 0;
}

bool link_send(struct link *link)
{
    struct buffer *output = &link->output;
    while (buffer_size(output) > 0) {
        const uint8_t *bytes = output->bytes + output->start;
        size_t size = buffer_size(output);
        size_t sent = moved(link, link->tls ? SSL_write(link->tls, bytes, (int)size)
                                            : write(link->socket, bytes, size));
        if (sent == 0)
            return false;
        output->start += sent;
    }
    output->start = output->end = 0;
    return true;
}

bool link_receive(struct link *link)
{
    struct buffer *input = &link->input;
    compact(input);
    size_t before = input->end, got;
    /* TLS gives one record a call. With room for a whole one, none is left inside OpenSSL. */
    do {
        uint8_t *room = input->bytes + input->end;
        size_t size = input->capacity - input->end;
        got = moved(link, link->tls ? SSL_read(link->tls, room, (int)size)
                                    : read(link->socket, room, size));
        input->end += got;
    } while (link->tls && got > 0 && input->capacity - input->end >= TLS_RECORD_MAX);
    return input->end > before;
}

bool link_next_frame(struct link *link, struct frame *frame)
{
    struct buffer *input = &link->input;
    if (buffer_size(input) < FRAME_OVERHEAD)
        return false;
    const uint8_t *bytes = input->bytes + input->start;
    size_t size = get_number(bytes + 3, 4);
    if (size > FRAME_MAX)
        errx(1, "a frame of %zu bytes", size);
    if (buffer_size(input) < size + FRAME_OVERHEAD)
        return false;
    if (bytes[FRAME_HEADER_SIZE + size] != AMQP_FRAME_END)
        errx(1, "a frame with no end marker");
    input->start += size + FRAME_OVERHEAD;

    *frame = (struct frame){.type = bytes[0],
                            .channel = (uint16_t)get_number(bytes + 1, 2),
                            .payload = bytes + FRAME_HEADER_SIZE,
                            .size = size};
    if (frame->type == AMQP_FRAME_METHOD && size >= METHOD_ID_SIZE) {
        frame->method = (amqp_method_number_t)get_number(frame->payload, METHOD_ID_SIZE);
        frame->payload += METHOD_ID_SIZE;
        frame->size -= METHOD_ID_SIZE;
    }
    return true;
}
