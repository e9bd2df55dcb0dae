#include "proxy/net/tls.h"

#include "proxy/net/tls_context.h"
#include "proxy/net/tls_wire.h"
#include "proxy/ops/memory.h"

#include <openssl/err.h>
#include <string.h>
#include <sys/param.h>

#define RECORD ((size_t)SSL3_RT_MAX_PLAIN_LENGTH)

struct tls_scratch {
    struct tls *warm[TLS_WARM_SESSIONS];
    size_t next_warm;
    struct wire_buffers buffers;
    uint8_t gathered[RECORD];
};

struct tls {
    struct tls_scratch *scratch;
    SSL *ssl;
    struct wire wire;
    size_t warm_slot; /* if the scratch still lists it there */
    char *problem;
    bool protocol_failed; /* OpenSSL must not be asked to write */
};

struct tls_scratch *tls_scratch_new(void)
{
    struct tls_scratch *scratch = allocate(sizeof *scratch);
    scratch->buffers.method = wire_method_new();
    return scratch;
}

void tls_scratch_free(struct tls_scratch *scratch)
{
    if (!scratch)
        return;
    BIO_meth_free(scratch->buffers.method);
    free(scratch);
}

struct tls *tls_new(struct tls_scratch *scratch, SSL *ssl, int fd)
{
    struct tls *tls = allocated(malloc(sizeof *tls));
    *tls = (struct tls){
        .scratch = scratch, .ssl = ssl, .wire = {.buffers = &scratch->buffers, .fd = fd}};
    BIO *bio = wire_bio_new(&tls->wire);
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
    free(tls->wire.backlog);
    free(tls->problem);
    free(tls);
}

static void note_problem(struct tls *tls)
{
    char text[256];
    tls_describe_failure(tls->ssl, text, sizeof text);
    const char *problem = text;
    if (tls->wire.peer_is_plain && SSL_is_server(tls->ssl))
        problem = "it sent plain text to a TLS listener; "
                  "use amqps:// in the application, or remove --tls-cert";
    else if (tls->wire.peer_is_plain)
        problem = "it answered in plain text; "
                  "use amqp:// in --upstream, or the broker's TLS port (usually 5671)";
    free(tls->problem);
    tls->problem = allocated(strdup(problem));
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
    if (tls->wire.input_ended && tls->wire.heard && !SSL_is_init_finished(tls->ssl))
        note_problem(tls);
    return tls->wire.input_ended;
}

enum tls_progress tls_handshake(struct tls *tls)
{
    begin_operation(tls);
    int result = SSL_do_handshake(tls->ssl);
    wire_end_operation(&tls->wire);
    if (result == 1)
        return TLS_ESTABLISHED;
    return has_ended(tls, result) ? TLS_FAILED : TLS_UNDER_WAY;
}

struct transfer tls_read(struct tls *tls, void *space, size_t size)
{
    /* A batch must be sure to fit once decrypted, along with the one record that OpenSSL may hold
     * in part. The rest stays in the socket, where it means backpressure and readiness. */
    if (tls_has_input(tls))
        size = MIN(size, (size_t)SSL_pending(tls->ssl));
    else if (size > 2 * RECORD)
        wire_fetch_batch(&tls->wire, size - RECORD);

    struct transfer read = {0};
    begin_operation(tls);
    while (read.size < size) {
        size_t got;
        if (SSL_read_ex(tls->ssl, (uint8_t *)space + read.size, size - read.size, &got) != 1) {
            read.ended = has_ended(tls, 0);
            break;
        }
        read.size += got;
        if (wire_batch_is_used_up(&tls->wire))
            break;
    }
    wire_end_operation(&tls->wire);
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
    return !tls->wire.output_failed && !tls->protocol_failed;
}

struct transfer tls_write(struct tls *tls, const struct iovec *spans, size_t count)
{
    struct span_cursor cursor = {spans, spans + count, 0};
    size_t taken = 0;
    begin_operation(tls);
    while (cursor.span < cursor.end && !tls->wire.backlog && can_write(tls)) {
        struct iovec record = next_record(&cursor, tls->scratch->gathered);
        size_t written = 0;
        tls->protocol_failed = !SSL_write_ex(tls->ssl, record.iov_base, record.iov_len, &written);
        taken += written;
    }
    wire_end_operation(&tls->wire);
    return (struct transfer){taken, !can_write(tls)};
}

size_t tls_backlog(const struct tls *tls)
{
    return tls->wire.backlog_size;
}

void tls_flush(struct tls *tls)
{
    wire_flush(&tls->wire);
}

void tls_close(struct tls *tls)
{
    if (!can_write(tls) || !SSL_is_init_finished(tls->ssl))
        return;
    begin_operation(tls);
    SSL_shutdown(tls->ssl);
    wire_end_operation(&tls->wire);
}

const char *tls_problem(const struct tls *tls)
{
    return tls->problem;
}

bool tls_peer_is_verified(const struct tls *tls)
{
    return SSL_get0_peer_certificate(tls->ssl) && SSL_get_verify_result(tls->ssl) == X509_V_OK;
}
