#include "proxy/net/tls.h"

#include "proxy/net/allocate.h"
#include "proxy/net/tls_context.h"

#include <openssl/err.h>
#include <string.h>
#include <sys/param.h>

#define RECORD ((size_t)SSL3_RT_MAX_PLAIN_LENGTH)
#define BATCH ((size_t)256 * 1024)
/* Only a peer that provokes alerts and never reads them can get the backlog this far. */
#define MAX_BACKLOG (2 * BATCH)

struct tls_scratch {
    BIO_METHOD *method;
    struct tls *warm[TLS_WARM_SESSIONS];
    size_t next_warm;
    bool batched; /* the read under way takes its records from `incoming`, not the socket */
    size_t incoming_start, incoming_end;
    size_t outgoing_size;
    uint8_t gathered[RECORD];
    uint8_t incoming[BATCH];
    uint8_t outgoing[BATCH];
};

struct tls {
    struct tls_scratch *scratch;
    SSL *ssl;
    int fd;
    size_t warm_slot; /* if the scratch still lists it there */
    uint8_t *backlog;
    size_t backlog_size;
    char *problem;
    bool heard;           /* the peer has sent something */
    bool peer_is_plain;   /* and it wasn't TLS */
    bool input_ended;     /* on the socket */
    bool output_failed;   /* on the socket; hidden from OpenSSL, so that reading can go on */
    bool protocol_failed; /* OpenSSL must not be asked to write */
};

bool tls_recognize(const void *bytes, size_t size)
{
    const uint8_t *record = bytes;
    return size > 0 && (record[0] == SSL3_RT_ALERT || record[0] == SSL3_RT_HANDSHAKE);
}

static void drop_backlog(struct tls *tls)
{
    free(tls->backlog);
    tls->backlog = NULL;
    tls->backlog_size = 0;
}

static size_t send_records(struct tls *tls, const uint8_t *records, size_t size)
{
    struct transfer sent = tcp_write(tls->fd, &(struct iovec){(void *)records, size}, 1);
    tls->output_failed |= sent.ended;
    return sent.size;
}

/* Every operation ends with this, which leaves the shared buffer empty for the next session. */
static void send_outgoing(struct tls *tls)
{
    const uint8_t *records = tls->scratch->outgoing;
    size_t size = tls->scratch->outgoing_size;
    tls->scratch->outgoing_size = 0;
    if (size == 0 || tls->output_failed)
        return;

    size_t sent = tls->backlog ? 0 : send_records(tls, records, size);
    size_t left = size - sent;
    tls->output_failed |= tls->backlog_size + left > MAX_BACKLOG;
    if (tls->output_failed) {
        drop_backlog(tls);
    } else if (left > 0) {
        tls->backlog = or_abort(realloc(tls->backlog, tls->backlog_size + left));
        memcpy(tls->backlog + tls->backlog_size, records + sent, left);
        tls->backlog_size += left;
    }
}

void tls_flush(struct tls *tls)
{
    if (!tls->backlog)
        return;
    size_t sent = send_records(tls, tls->backlog, tls->backlog_size);
    tls->backlog_size -= sent;
    if (tls->output_failed || tls->backlog_size == 0)
        drop_backlog(tls);
    else
        memmove(tls->backlog, tls->backlog + sent, tls->backlog_size);
}

static size_t receive_records(struct tls *tls, void *space, size_t size)
{
    struct transfer received = tcp_read(tls->fd, space, size);
    tls->input_ended |= received.ended;
    if (!tls->heard && received.size > 0) {
        tls->heard = true;
        tls->peer_is_plain = !tls_recognize(space, received.size);
    }
    return received.size;
}

static int bio_write(BIO *bio, const char *records, size_t size, size_t *written)
{
    struct tls *tls = BIO_get_data(bio);
    struct tls_scratch *scratch = tls->scratch;
    if (scratch->outgoing_size + size > BATCH)
        send_outgoing(tls);
    *written = MIN(size, BATCH);
    memcpy(scratch->outgoing + scratch->outgoing_size, records, *written);
    scratch->outgoing_size += *written;
    return 1;
}

static int bio_read(BIO *bio, char *space, size_t size, size_t *taken)
{
    struct tls *tls = BIO_get_data(bio);
    struct tls_scratch *scratch = tls->scratch;
    if (scratch->batched) {
        *taken = MIN(size, scratch->incoming_end - scratch->incoming_start);
        memcpy(space, scratch->incoming + scratch->incoming_start, *taken);
        scratch->incoming_start += *taken;
    } else {
        *taken = receive_records(tls, space, size);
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

struct tls_scratch *tls_scratch_new(void)
{
    struct tls_scratch *scratch = or_abort(calloc(1, sizeof *scratch));
    scratch->method = or_abort(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "batched socket"));
    BIO_meth_set_write_ex(scratch->method, bio_write);
    BIO_meth_set_read_ex(scratch->method, bio_read);
    BIO_meth_set_ctrl(scratch->method, bio_control);
    return scratch;
}

void tls_scratch_free(struct tls_scratch *scratch)
{
    if (!scratch)
        return;
    BIO_meth_free(scratch->method);
    free(scratch);
}

struct tls *tls_new(struct tls_scratch *scratch, SSL *ssl, int fd)
{
    struct tls *tls = or_abort(malloc(sizeof *tls));
    *tls = (struct tls){.scratch = scratch, .ssl = ssl, .fd = fd};
    BIO *bio = or_abort(BIO_new(scratch->method));
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    return tls;
}

static bool is_warm(const struct tls *tls)
{
    return tls->scratch->warm[tls->warm_slot] == tls;
}

static void release_buffers(struct tls *tls)
{
    /* Before 3.0.14, OpenSSL would free them even in the middle of a record (CVE-2024-4741). */
    if (strcmp(SSL_rstate_string(tls->ssl), "RH") == 0 && !tls_has_input(tls))
        SSL_free_buffers(tls->ssl);
}

/* Call before anything that makes OpenSSL read or write. */
static void begin_operation(struct tls *tls)
{
    /* SSL_get_error would blame this session for another's error. */
    if (ERR_peek_error() != 0)
        ERR_clear_error();
    if (is_warm(tls))
        return;
    struct tls_scratch *scratch = tls->scratch;
    tls->warm_slot = scratch->next_warm++ % TLS_WARM_SESSIONS;
    if (scratch->warm[tls->warm_slot])
        release_buffers(scratch->warm[tls->warm_slot]);
    scratch->warm[tls->warm_slot] = tls;
}

void tls_free(struct tls *tls)
{
    if (!tls)
        return;
    if (is_warm(tls))
        tls->scratch->warm[tls->warm_slot] = NULL;
    SSL_free(tls->ssl);
    free(tls->backlog);
    free(tls->problem);
    free(tls);
}

static void note_problem(struct tls *tls)
{
    char text[256];
    tls_describe_failure(tls->ssl, text, sizeof text);
    const char *problem = text;
    if (tls->peer_is_plain && SSL_is_server(tls->ssl))
        problem = "it sent plain text to a TLS listener; "
                  "use amqps:// in the application, or remove --tls-cert";
    else if (tls->peer_is_plain)
        problem = "it answered in plain text; "
                  "use amqp:// in --upstream, or the broker's TLS port (usually 5671)";
    free(tls->problem);
    tls->problem = or_abort(strdup(problem));
    tls->protocol_failed = true;
}

/* After a call that gave no data: whether any can still come. */
static bool has_ended(struct tls *tls, int result)
{
    int status = SSL_get_error(tls->ssl, result);
    if (status == SSL_ERROR_ZERO_RETURN)
        return true;
    if (status != SSL_ERROR_WANT_READ) {
        note_problem(tls);
        return true;
    }
    if (tls->input_ended && tls->heard && !SSL_is_init_finished(tls->ssl))
        note_problem(tls);
    return tls->input_ended;
}

enum tls_progress tls_handshake(struct tls *tls)
{
    begin_operation(tls);
    int result = SSL_do_handshake(tls->ssl);
    send_outgoing(tls);
    if (result == 1)
        return TLS_ESTABLISHED;
    return has_ended(tls, result) ? TLS_FAILED : TLS_UNDER_WAY;
}

/* Fetches no more than is sure to fit once decrypted, allowing for the one record that OpenSSL may
 * hold in part. The rest stays in the socket, where it means backpressure and readiness. */
static void fetch_batch(struct tls *tls, size_t space)
{
    struct tls_scratch *scratch = tls->scratch;
    scratch->batched = true;
    scratch->incoming_start = 0;
    scratch->incoming_end = receive_records(tls, scratch->incoming, MIN(space - RECORD, BATCH));
}

static bool batch_is_used_up(const struct tls *tls)
{
    const struct tls_scratch *scratch = tls->scratch;
    return scratch->batched && scratch->incoming_start == scratch->incoming_end;
}

struct transfer tls_read(struct tls *tls, void *space, size_t size)
{
    if (tls_has_input(tls))
        size = MIN(size, (size_t)SSL_pending(tls->ssl));
    else if (size > 2 * RECORD)
        fetch_batch(tls, size);

    struct transfer read = {0};
    begin_operation(tls);
    while (read.size < size) {
        size_t got;
        if (SSL_read_ex(tls->ssl, (uint8_t *)space + read.size, size - read.size, &got) != 1) {
            read.ended = has_ended(tls, 0);
            break;
        }
        read.size += got;
        if (batch_is_used_up(tls))
            break;
    }
    tls->scratch->batched = false;
    send_outgoing(tls);
    return read;
}

bool tls_has_input(const struct tls *tls)
{
    return SSL_pending(tls->ssl) > 0;
}

struct span_cursor {
    const struct iovec *span, *end;
    size_t offset;
};

static struct iovec take(struct span_cursor *cursor, size_t most)
{
    struct iovec piece = {(uint8_t *)cursor->span->iov_base + cursor->offset,
                          MIN(most, cursor->span->iov_len - cursor->offset)};
    cursor->offset += piece.iov_len;
    if (cursor->offset == cursor->span->iov_len) {
        cursor->span++;
        cursor->offset = 0;
    }
    return piece;
}

/* Each record has a fixed cost, so small spans are copied together into full ones. */
static struct iovec next_record(struct span_cursor *cursor, uint8_t *gathered)
{
    struct iovec piece = take(cursor, RECORD);
    if (piece.iov_len == RECORD || cursor->span == cursor->end)
        return piece;
    size_t size = 0;
    for (;;) {
        memcpy(gathered + size, piece.iov_base, piece.iov_len);
        size += piece.iov_len;
        if (size == RECORD || cursor->span == cursor->end)
            return (struct iovec){gathered, size};
        piece = take(cursor, RECORD - size);
    }
}

static bool can_write(const struct tls *tls)
{
    return !tls->output_failed && !tls->protocol_failed;
}

struct transfer tls_write(struct tls *tls, const struct iovec *spans, size_t count)
{
    struct span_cursor cursor = {spans, spans + count, 0};
    size_t taken = 0;
    begin_operation(tls);
    while (cursor.span < cursor.end && !tls->backlog && can_write(tls)) {
        struct iovec record = next_record(&cursor, tls->scratch->gathered);
        size_t written = 0;
        tls->protocol_failed = !SSL_write_ex(tls->ssl, record.iov_base, record.iov_len, &written);
        taken += written;
    }
    send_outgoing(tls);
    return (struct transfer){taken, !can_write(tls)};
}

size_t tls_backlog(const struct tls *tls)
{
    return tls->backlog_size;
}

void tls_close(struct tls *tls)
{
    if (!can_write(tls) || !SSL_is_init_finished(tls->ssl))
        return;
    begin_operation(tls);
    SSL_shutdown(tls->ssl);
    send_outgoing(tls);
}

const char *tls_problem(const struct tls *tls)
{
    return tls->problem;
}

bool tls_peer_is_verified(const struct tls *tls)
{
    return SSL_get0_peer_certificate(tls->ssl) && SSL_get_verify_result(tls->ssl) == X509_V_OK;
}
