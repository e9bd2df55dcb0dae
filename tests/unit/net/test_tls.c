/* Two sessions over a socket pair with small buffers, sharing one scratch as connections do. */
#include "proxy/net/stream.h"
#include "tests/unit/net/testing.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#define TOTAL ((size_t)1 << 20)
#define MAX_SPANS 64

struct link {
    struct tls_scratch *scratch;
    struct stream client, server;
};

static void give_certificate(SSL *ssl)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_set_pubkey(certificate, key);
    assert_true(X509_sign(certificate, key, EVP_sha256()));
    assert_true(SSL_use_cert_and_key(ssl, certificate, key, NULL, 1));
    X509_free(certificate);
    EVP_PKEY_free(key);
}

static struct stream open_end(struct tls_scratch *scratch, int fd, bool server)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    SSL_CTX_set_num_tickets(context, 0);
    SSL *ssl = SSL_new(context);
    SSL_CTX_free(context);
    if (server) {
        give_certificate(ssl);
        SSL_set_accept_state(ssl);
    } else {
        SSL_set_connect_state(ssl);
    }
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){30000}, sizeof(int));
    return (struct stream){fd, tls_new(scratch, ssl, fd)};
}

static int open_link(void **state)
{
    struct link *link = *state = malloc(sizeof *link);
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    link->scratch = tls_scratch_new();
    link->client = open_end(link->scratch, fds[0], false);
    link->server = open_end(link->scratch, fds[1], true);
    assert_int_equal(tls_handshake(link->client.tls), TLS_UNDER_WAY);
    assert_int_equal(tls_handshake(link->server.tls), TLS_UNDER_WAY);
    assert_int_equal(tls_handshake(link->client.tls), TLS_ESTABLISHED);
    assert_int_equal(tls_handshake(link->server.tls), TLS_ESTABLISHED);
    return 0;
}

static int close_link(void **state)
{
    struct link *link = *state;
    stream_close(&link->client);
    stream_close(&link->server);
    tls_scratch_free(link->scratch);
    free(link);
    return 0;
}

/* From 1 to 512 Ki, with small sizes as likely as large. */
static size_t any_size(unsigned *seed)
{
    size_t bound = (size_t)1 << rand_r(seed) % 20;
    return 1 + (size_t)rand_r(seed) % bound;
}

/* Offers the bytes from a copy that is gone afterwards, as the core may. */
static size_t write_some(struct stream stream, const uint8_t *bytes, size_t left, unsigned *seed)
{
    struct iovec spans[MAX_SPANS];
    size_t count = 0;
    size_t wanted = 1 + (size_t)rand_r(seed) % MAX_SPANS;
    for (size_t offset = 0; count < wanted && offset < left; count++) {
        size_t size = any_size(seed);
        size = MIN(size, left - offset);
        spans[count] = (struct iovec){memcpy(malloc(size), bytes + offset, size), size};
        offset += size;
    }
    struct transfer written = stream_write(stream, spans, count);
    assert_false(written.ended);
    while (count > 0)
        free(spans[--count].iov_base);
    return written.size;
}

static bool would_be_read(struct stream stream)
{
    return tls_has_input(stream.tls) ||
           poll(&(struct pollfd){.fd = stream.fd, .events = POLLIN}, 1, 0) == 1;
}

static void every_byte_arrives_however_it_is_cut(void **state)
{
    struct link *link = *state;
    static uint8_t source[TOTAL], sink[TOTAL];
    for (size_t i = 0; i < TOTAL; i++)
        source[i] = (uint8_t)(i * 2654435761u >> 24);

    for (unsigned round = 0; round < 30; round++) {
        unsigned seed = round;
        size_t sent = 0, received = 0;
        memset(sink, 0, TOTAL);
        while (received < TOTAL) {
            stream_flush(link->client);
            if (sent < TOTAL)
                sent += write_some(link->client, source + sent, TOTAL - sent, &seed);
            /* Otherwise bytes are stuck where no event would announce them. */
            assert_true(would_be_read(link->server));
            size_t room = any_size(&seed);
            struct iovec space = {sink + received, MIN(room, TOTAL - received)};
            struct transfer read = stream_read(link->server, space);
            assert_false(read.ended);
            received += read.size;
        }
        assert_memory_equal(sink, source, TOTAL);
        assert_false(would_be_read(link->server));
    }
}

/* Enough other sessions at work that the link's two give up their record buffers. */
static void crowd_out(struct link *link)
{
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    for (size_t i = 0; i < TLS_WARM_SESSIONS; i++) {
        SSL *ssl = SSL_new(context);
        SSL_set_accept_state(ssl);
        struct tls *other = tls_new(link->scratch, ssl, fds[0]);
        assert_int_equal(tls_handshake(other), TLS_UNDER_WAY);
        tls_free(other);
    }
    SSL_CTX_free(context);
    close(fds[0]);
    close(fds[1]);
}

static void a_session_may_go_idle_at_any_byte_of_a_record(void **state)
{
    struct link *link = *state;
    assert_int_equal(stream_write(link->client, &(struct iovec){"hello", 5}, 1).size, 5);
    char record[100], text[6] = "";
    ssize_t size = read(link->server.fd, record, sizeof record);
    size_t received = 0;
    for (ssize_t i = 0; i < size + 4; i++) {
        if (i < size)
            assert_int_equal(write(link->client.fd, record + i, 1), 1);
        received += stream_read(link->server, (struct iovec){text + received, 1}).size;
        crowd_out(link);
    }
    assert_string_equal(text, "hello");
    assert_int_equal(stream_write(link->client, &(struct iovec){"again", 5}, 1).size, 5);
    assert_int_equal(stream_read(link->server, (struct iovec){text, 5}).size, 5);
    assert_string_equal(text, "again");
}

static void small_spans_share_a_record(void **state)
{
    struct link *link = *state;
    struct iovec spans[1000];
    for (size_t i = 0; i < 1000; i++)
        spans[i] = (struct iovec){"0123456789", 10};
    assert_int_equal(stream_write(link->client, spans, 1000).size, 10000);
    int on_the_wire;
    assert_int_equal(ioctl(link->server.fd, FIONREAD, &on_the_wire), 0);
    assert_in_range(on_the_wire, 10000, 10040);
}

static void the_last_bytes_are_read_after_a_write_has_failed(void **state)
{
    struct link *link = *state;
    assert_int_equal(stream_write(link->client, &(struct iovec){"last", 4}, 1).size, 4);
    tls_close(link->client.tls);
    stream_close(&link->client);
    assert_true(stream_write(link->server, &(struct iovec){"late", 4}, 1).ended);

    static char space[100000];
    struct transfer read = stream_read(link->server, (struct iovec){space, sizeof space});
    assert_int_equal(read.size, 4);
    assert_string_equal(space, "last");
    assert_true(read.ended);
    assert_null(tls_problem(link->server.tls));
}

static void a_forged_record_ends_the_stream(void **state)
{
    struct link *link = *state;
    static const uint8_t record[5 + 32] = {SSL3_RT_APPLICATION_DATA, 3, 3, 0, 32};
    assert_int_equal(write(link->client.fd, record, sizeof record), sizeof record);
    char space[100];
    struct transfer read = stream_read(link->server, (struct iovec){space, sizeof space});
    assert_int_equal(read.size, 0);
    assert_true(read.ended);
    assert_non_null(strstr(tls_problem(link->server.tls), "bad record mac"));
    assert_true(stream_write(link->server, &(struct iovec){"late", 4}, 1).ended);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_byte_arrives_however_it_is_cut, open_link,
                                        close_link),
        cmocka_unit_test_setup_teardown(a_session_may_go_idle_at_any_byte_of_a_record, open_link,
                                        close_link),
        cmocka_unit_test_setup_teardown(small_spans_share_a_record, open_link, close_link),
        cmocka_unit_test_setup_teardown(the_last_bytes_are_read_after_a_write_has_failed, open_link,
                                        close_link),
        cmocka_unit_test_setup_teardown(a_forged_record_ends_the_stream, open_link, close_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
