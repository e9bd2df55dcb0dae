#include "proxy/net/tls_context.h"

#include "proxy/net/address.h"
#include "proxy/ops/memory.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

static const struct tls_files option_names[] = {
    [TLS_LISTENER] = {"--tls-cert", "--tls-key", "--tls-client-ca"},
    [TLS_UPSTREAM] = {"--upstream-cert", "--upstream-key", "--upstream-ca"},
};

/* The oldest error is the most specific one. */
static const char *take_error(void)
{
    unsigned long code = ERR_peek_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(code))
        return strerror(ERR_GET_REASON(code));
    const char *reason = ERR_reason_error_string(code);
    return reason ? reason : "the peer closed the connection";
}

static bool refuse(const char *option, const char *file, const char *wanted, char *error,
                   size_t error_size)
{
    snprintf(error, error_size, "%s: can't use %s as %s: %s", option, file, wanted, take_error());
    return false;
}

static bool load_identity(SSL_CTX *context, enum tls_role role, const struct tls_files *files,
                          char *error, size_t error_size)
{
    if (!files->cert)
        return true;
    if (SSL_CTX_use_certificate_chain_file(context, files->cert) != 1)
        return refuse(option_names[role].cert, files->cert, "a PEM certificate", error, error_size);

    const char *key = files->key ? files->key : files->cert;
    if (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return refuse(option_names[role].key, key, "the certificate's unencrypted PEM key", error,
                      error_size);
    return true;
}

static bool load_trust(SSL_CTX *context, enum tls_role role, const struct tls_files *files,
                       char *error, size_t error_size)
{
    if (role == TLS_LISTENER && !files->ca)
        return true;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    /* An issuing CA may be trusted without its root. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);

    int loaded = files->ca ? SSL_CTX_load_verify_file(context, files->ca)
                           : SSL_CTX_set_default_verify_paths(context);
    if (loaded != 1)
        return refuse(option_names[role].ca, files->ca ? files->ca : "the system's trust store",
                      "PEM CA certificates", error, error_size);
    /* Java and Go choose which certificate to present by these names. */
    if (role == TLS_LISTENER)
        SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(files->ca));
    return true;
}

SSL_CTX *tls_context_load(enum tls_role role, const struct tls_files *files, char *error,
                          size_t error_size)
{
    ERR_clear_error();
    SSL_CTX *context =
        allocated(SSL_CTX_new(role == TLS_LISTENER ? TLS_server_method() : TLS_client_method()));
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* With no resumption, every connection is verified against today's CA file. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    /* An empty passphrase, or OpenSSL would stop the loop to ask for one on the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");

    if (load_identity(context, role, files, error, error_size) &&
        load_trust(context, role, files, error, error_size))
        return context;
    SSL_CTX_free(context);
    return NULL;
}

bool tls_expect_host(SSL *ssl, const char *host)
{
    /* Certificates and SNI have neither an IPv6 zone nor the dot that ends an absolute name. */
    char name[sizeof(struct address_text)];
    size_t length = strcspn(host, "%");
    if (length > 0 && host[length - 1] == '.')
        length--;
    snprintf(name, sizeof name, "%.*s", (int)length, host);

    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name) == 1)
        return true;
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return length > 0 && SSL_set1_host(ssl, name) == 1 && SSL_set_tlsext_host_name(ssl, name) == 1;
}

static const char *verify_advice(const SSL *ssl, long verdict)
{
    switch (verdict) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return "; in --upstream, use a name that the certificate lists";
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
        return SSL_is_server(ssl) ? "; its issuer must be in --tls-client-ca"
                                  : "; its issuer must be in --upstream-ca";
    default:
        return "";
    }
}

static const char *alert_advice(const SSL *ssl, int reason)
{
    switch (reason) {
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
        return "; --tls-client-ca requires one of every client";
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
        return SSL_is_server(ssl)
                   ? "; the client must trust --tls-cert"
                   : "; set --upstream-cert and --upstream-key to a pair that the broker trusts";
    default:
        return "";
    }
}

void tls_describe_failure(const SSL *ssl, char *text, size_t size)
{
    const char *advice = alert_advice(ssl, ERR_GET_REASON(ERR_peek_error()));
    const char *cause = take_error();
    long verdict = SSL_get_verify_result(ssl);
    if (verdict == X509_V_OK)
        snprintf(text, size, "%s%s", cause, advice);
    else
        snprintf(text, size, "its certificate failed verification: %s%s",
                 X509_verify_cert_error_string(verdict), verify_advice(ssl, verdict));
}
