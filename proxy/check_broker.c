/* Walks up to a broker as an application would, to name the step that fails. */
#include "proxy/check.h"
#include "proxy/net/tls_context.h"
#include "proxy/ops/clock.h"
#include "proxy/ops/memory.h"
#include "proxy/ops/units.h"

#include <amqp.h>
#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#include <netdb.h>
#include <stdio.h>

struct visit {
    const struct settings *settings;
    const struct endpoint *broker;
    const struct login *login;
    struct problem *finding;
    amqp_connection_state_t connection;
    struct timeval timeout;
    bool tls_began;
    const char *tls_failure;
};

static bool resolve(const struct visit *visit)
{
    struct addrinfo *found = NULL;
    int status = getaddrinfo(visit->broker->host, NULL, NULL, &found);
    if (status != 0)
        return problem_set(visit->finding, "DNS: can't resolve %s: %s", visit->broker->host,
                           gai_strerror(status));
    freeaddrinfo(found);
    return true;
}

/* A broker that expects the PROXY protocol takes either version. */
static void send_proxy_header(const struct visit *visit, int link)
{
    if (visit->settings->server.proxy_protocol == PROXY_PROTOCOL_OFF)
        return;
    struct sockaddr_storage ends[2] = {0};
    socklen_t sizes[2] = {sizeof ends[0], sizeof ends[1]};
    char hosts[2][NI_MAXHOST] = {""};
    char ports[2][NI_MAXSERV] = {""};
    getsockname(link, (struct sockaddr *)&ends[0], &sizes[0]);
    getpeername(link, (struct sockaddr *)&ends[1], &sizes[1]);
    for (size_t i = 0; i < 2; i++)
        getnameinfo((struct sockaddr *)&ends[i], sizes[i], hosts[i], NI_MAXHOST, ports[i],
                    NI_MAXSERV, NI_NUMERICHOST | NI_NUMERICSERV);
    dprintf(link, "PROXY TCP%d %s %s %s %s\r\n", ends[0].ss_family == AF_INET ? 4 : 6, hosts[0],
            hosts[1], ports[0], ports[1]);
}

/* rabbitmq-c connects and shakes hands in one call, and keeps the reason for a failure to itself.
 */
static void on_tls_progress(const SSL *tls, int where, int detail)
{
    struct visit *visit = SSL_CTX_get_app_data(SSL_get_SSL_CTX(tls));
    if (where & SSL_CB_HANDSHAKE_START && !visit->tls_began) {
        visit->tls_began = true;
        if (!tls_expect_host((SSL *)tls, visit->broker->host))
            visit->tls_failure = "the host name can't be verified";
        send_proxy_header(visit, SSL_get_fd(tls));
    }
    if (SSL_get_verify_result(tls) != X509_V_OK)
        visit->tls_failure = X509_verify_cert_error_string(SSL_get_verify_result(tls));
    else if ((where & SSL_CB_READ_ALERT) == SSL_CB_READ_ALERT && detail >> 8 == SSL3_AL_FATAL)
        visit->tls_failure = SSL_alert_desc_string_long(detail);
}

/* rabbitmq-c makes its own context, so that one is given the proxy's trust and identity. */
static bool prepare_tls(struct visit *visit, amqp_socket_t *link)
{
    SSL_CTX *proxy = tls_context_load(TLS_UPSTREAM, &visit->settings->server.upstream_tls,
                                      visit->finding->text, sizeof visit->finding->text);
    if (proxy == NULL)
        return false;
    SSL_CTX *context = amqp_ssl_socket_get_context(link);
    SSL_CTX_set1_cert_store(context, SSL_CTX_get_cert_store(proxy));
    SSL_CTX_set1_param(context, SSL_CTX_get0_param(proxy));
    SSL_CTX_set_min_proto_version(context, SSL_CTX_get_min_proto_version(proxy));
    STACK_OF(X509) *chain = NULL;
    SSL_CTX_get0_chain_certs(proxy, &chain);
    if (SSL_CTX_get0_certificate(proxy) != NULL)
        SSL_CTX_use_cert_and_key(context, SSL_CTX_get0_certificate(proxy),
                                 SSL_CTX_get0_privatekey(proxy), chain, 1);
    SSL_CTX_free(proxy);

    /* Its own test of the name knows nothing of IP addresses. */
    amqp_ssl_socket_set_verify_hostname(link, 0);
    SSL_CTX_set_app_data(context, visit);
    SSL_CTX_set_info_callback(context, on_tls_progress);
    return true;
}

static bool link_failed(const struct visit *visit, int status)
{
    if (visit->tls_failure != NULL)
        return problem_set(visit->finding,
                           "TLS: %s; see --upstream-ca, --upstream-cert and the "
                           "name in --upstream",
                           visit->tls_failure);
    return problem_set(visit->finding,
                       "no AMQP 0-9-1 greeting (%s): check the port, amqp:// "
                       "against amqps:// (TLS), and --proxy-protocol",
                       amqp_error_string2(status));
}

static bool open_link(struct visit *visit)
{
    const struct endpoint *broker = visit->broker;
    amqp_socket_t *link = allocated(broker->tls ? amqp_ssl_socket_new(visit->connection)
                                                : amqp_tcp_socket_new(visit->connection));
    if (broker->tls && !prepare_tls(visit, link))
        return false;
    int status = amqp_socket_open_noblock(link, broker->host, broker->port, &visit->timeout);
    if (status == AMQP_STATUS_OK && !broker->tls)
        send_proxy_header(visit, amqp_socket_get_sockfd(link));
    if (visit->tls_failure != NULL)
        return link_failed(visit, status);
    if (status == AMQP_STATUS_OK)
        return true;
    if (visit->tls_began)
        return problem_set(visit->finding, "TLS: the handshake failed; if this port is plain, "
                                           "use amqp://");
    if (status == AMQP_STATUS_TIMEOUT)
        return problem_set(visit->finding, "can't connect: no answer in %s",
                           format_duration(visit->settings->server.connect_timeout_ms).text);
    return problem_set(visit->finding, "can't connect: refused or unreachable");
}

static bool await_greeting(const struct visit *visit)
{
    amqp_frame_t frame = {0};
    int status = amqp_send_header(visit->connection);
    if (status == AMQP_STATUS_OK)
        status = amqp_simple_wait_frame_noblock(visit->connection, &frame, &visit->timeout);
    if (status != AMQP_STATUS_OK || frame.frame_type != AMQP_FRAME_METHOD ||
        frame.payload.method.id != AMQP_CONNECTION_START_METHOD)
        return link_failed(visit, status != AMQP_STATUS_OK ? status : AMQP_STATUS_BAD_AMQP_DATA);
    problem_set(visit->finding, "it answers; to try a login too, put USER:PASSWORD@ in --upstream");
    return true;
}

static bool log_in(const struct visit *visit)
{
    const struct login *login = visit->login;
    amqp_set_handshake_timeout(visit->connection, &visit->timeout);
    amqp_set_rpc_timeout(visit->connection, &visit->timeout);
    amqp_rpc_reply_t reply = amqp_login(visit->connection, login->vhost, 0, AMQP_DEFAULT_FRAME_SIZE,
                                        0, AMQP_SASL_METHOD_PLAIN, login->user, login->password);
    if (reply.reply_type == AMQP_RESPONSE_NORMAL) {
        problem_set(visit->finding, "logged in, and opened the vhost %s", login->vhost);
        return true;
    }
    if (reply.reply_type != AMQP_RESPONSE_SERVER_EXCEPTION)
        return link_failed(visit, reply.library_error);
    const amqp_connection_close_t *close = reply.reply.decoded;
    return problem_set(visit->finding, "%s: the broker says: %.*s",
                       close->reply_code == AMQP_ACCESS_REFUSED ? "login" : "vhost",
                       (int)close->reply_text.len, (const char *)close->reply_text.bytes);
}

static bool find_audit_exchange(const struct visit *visit)
{
    const char *name = visit->settings->policy.audit_exchange;
    if (name == NULL || (amqp_channel_open(visit->connection, 1) != NULL &&
                         amqp_exchange_declare(visit->connection, 1, amqp_cstring_bytes(name),
                                               amqp_empty_bytes, 1, 0, 0, 0, amqp_empty_table)))
        return true;
    return problem_set(visit->finding, "can't find the audit exchange %s in the vhost %s", name,
                       visit->login->vhost);
}

static bool use_broker(const struct visit *visit)
{
    if (visit->login->user == NULL)
        return await_greeting(visit);
    if (!log_in(visit))
        return false;
    bool found = find_audit_exchange(visit);
    amqp_connection_close(visit->connection, AMQP_REPLY_SUCCESS);
    return found;
}

bool check_broker(const struct settings *settings, size_t upstream, struct problem *finding)
{
    struct visit visit = {.settings = settings,
                          .broker = &settings->upstreams[upstream],
                          .login = &settings->logins[upstream],
                          .finding = finding,
                          .connection = allocated(amqp_new_connection()),
                          .timeout = clock_interval(settings->server.connect_timeout_ms)};
    bool passed = resolve(&visit) && open_link(&visit) && use_broker(&visit);
    amqp_destroy_connection(visit.connection);
    return passed;
}
