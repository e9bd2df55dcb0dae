#include "proxy/net/tls_wire.h"

#include "proxy/ops/memory.h"

#include <string.h>
#include <sys/param.h>

/* Only a peer that provokes alerts and never reads them can get the backlog this far. */
#define MAX_BACKLOG (2 * WIRE_BATCH)

bool wire_is_tls(const void *bytes, size_t size)
{
    const uint8_t *record = bytes;
    return size > 0 && (record[0] == SSL3_RT_ALERT || record[0] == SSL3_RT_HANDSHAKE);
}

static void drop_backlog(struct wire *wire)
{
    free(wire->backlog);
    wire->backlog = NULL;
    wire->backlog_size = 0;
}

static size_t send_records(struct wire *wire, const uint8_t *records, size_t size)
{
    struct transfer sent = tcp_write(wire->fd, &(struct iovec){(void *)records, size}, 1);
    wire->output_failed |= sent.ended;
    return sent.size;
}

static void send_outgoing(struct wire *wire)
{
    const uint8_t *records = wire->buffers->outgoing;
    size_t size = wire->buffers->outgoing_size;
    wire->buffers->outgoing_size = 0;
    if (size == 0 || wire->output_failed)
        return;

    size_t sent = wire->backlog ? 0 : send_records(wire, records, size);
    size_t left = size - sent;
    wire->output_failed |= wire->backlog_size + left > MAX_BACKLOG;
    if (wire->output_failed) {
        drop_backlog(wire);
    } else if (left > 0) {
        wire->backlog = allocated(realloc(wire->backlog, wire->backlog_size + left));
        memcpy(wire->backlog + wire->backlog_size, records + sent, left);
        wire->backlog_size += left;
    }
}

void wire_flush(struct wire *wire)
{
    if (!wire->backlog)
        return;
    size_t sent = send_records(wire, wire->backlog, wire->backlog_size);
    wire->backlog_size -= sent;
    if (wire->output_failed || wire->backlog_size == 0)
        drop_backlog(wire);
    else
        memmove(wire->backlog, wire->backlog + sent, wire->backlog_size);
}

static size_t receive_records(struct wire *wire, void *space, size_t size)
{
    struct transfer received = tcp_read(wire->fd, space, size);
    wire->input_ended |= received.ended;
    if (!wire->heard && received.size > 0) {
        wire->heard = true;
        wire->peer_is_plain = !wire_is_tls(space, received.size);
    }
    return received.size;
}

static int bio_write(BIO *bio, const char *records, size_t size, size_t *written)
{
    struct wire *wire = BIO_get_data(bio);
    struct wire_buffers *buffers = wire->buffers;
    if (buffers->outgoing_size + size > WIRE_BATCH)
        send_outgoing(wire);
    *written = MIN(size, WIRE_BATCH);
    memcpy(buffers->outgoing + buffers->outgoing_size, records, *written);
    buffers->outgoing_size += *written;
    return 1;
}

static int bio_read(BIO *bio, char *space, size_t size, size_t *taken)
{
    struct wire *wire = BIO_get_data(bio);
    struct wire_buffers *buffers = wire->buffers;
    if (buffers->batched) {
        *taken = MIN(size, buffers->incoming_end - buffers->incoming_start);
        memcpy(space, buffers->incoming + buffers->incoming_start, *taken);
        buffers->incoming_start += *taken;
    } else {
        *taken = receive_records(wire, space, size);
    }
    /* The end of the socket is not OpenSSL's concern: AMQP's own framing shows a truncation. */
    BIO_clear_retry_flags(bio);
    if (*taken == 0)
        BIO_set_retry_read(bio);
    return *taken > 0;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

BIO_METHOD *wire_method_new(void)
{
    BIO_METHOD *method = allocated(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "batched socket"));
    BIO_meth_set_write_ex(method, bio_write);
    BIO_meth_set_read_ex(method, bio_read);
    BIO_meth_set_ctrl(method, bio_control);
    return method;
}

BIO *wire_bio_new(struct wire *wire)
{
    BIO *bio = allocated(BIO_new(wire->buffers->method));
    BIO_set_data(bio, wire);
    BIO_set_init(bio, 1);
    return bio;
}

void wire_fetch_batch(struct wire *wire, size_t most)
{
    struct wire_buffers *buffers = wire->buffers;
    buffers->batched = true;
    buffers->incoming_start = 0;
    buffers->incoming_end = receive_records(wire, buffers->incoming, MIN(most, WIRE_BATCH));
}

bool wire_batch_is_used_up(const struct wire *wire)
{
    const struct wire_buffers *buffers = wire->buffers;
    return buffers->batched && buffers->incoming_start == buffers->incoming_end;
}

void wire_end_operation(struct wire *wire)
{
    wire->buffers->batched = false;
    send_outgoing(wire);
}
