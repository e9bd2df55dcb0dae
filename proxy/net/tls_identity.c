#include "proxy/net/tls_identity.h"

#include "proxy/ops/log.h"
#include "proxy/ops/memory.h"

#include <string.h>
#include <sys/stat.h>

enum {
    CERT,
    KEY,
    CA,
    FILES
};

/* stat follows links, so Kubernetes' swap of a folder link shows as a new inode. */
struct stamps {
    struct stamp {
        uint64_t device, inode, size, changed_s, changed_ns;
    } files[FILES];
};

struct tls_identity {
    enum tls_role role;
    char *paths[FILES];
    SSL_CTX *context;
    struct stamps loaded;
    struct stamps reported; /* the last unusable set, which is logged only once */
};

static struct stamps read_stamps(const struct tls_identity *identity)
{
    struct stamps stamps = {0};
    for (size_t i = 0; i < FILES; i++) {
        struct stat status;
        if (identity->paths[i] && stat(identity->paths[i], &status) == 0)
            stamps.files[i] =
                (struct stamp){status.st_dev, status.st_ino, (uint64_t)status.st_size,
                               (uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec};
    }
    return stamps;
}

static bool same_stamps(const struct stamps *a, const struct stamps *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* The stamps date from before the load, so that a write during it causes another. */
static bool load(struct tls_identity *identity, struct stamps stamps, char *error,
                 size_t error_size)
{
    struct tls_files files = {identity->paths[CERT], identity->paths[KEY], identity->paths[CA]};
    SSL_CTX *context = tls_context_load(identity->role, &files, error, error_size);
    if (!context)
        return false;
    SSL_CTX_free(identity->context);
    identity->context = context;
    identity->loaded = identity->reported = stamps;
    return true;
}

static void renew(struct tls_identity *identity)
{
    struct stamps stamps = read_stamps(identity);
    if (same_stamps(&stamps, &identity->loaded))
        return;
    char error[512];
    if (load(identity, stamps, error, sizeof error)) {
        log_line(LOG_LEVEL_INFO, "loaded the renewed TLS files for the %s",
                 identity->role == TLS_LISTENER ? "listener" : "upstream");
        return;
    }
    if (!same_stamps(&stamps, &identity->reported))
        log_line(LOG_LEVEL_WARNING, "keeping the previous TLS files: %s", error);
    identity->reported = stamps;
}

struct tls_identity *tls_identity_new(enum tls_role role, const struct tls_files *files,
                                      char *error, size_t error_size)
{
    struct tls_identity *identity = allocate(sizeof *identity);
    identity->role = role;
    const char *paths[FILES] = {files->cert, files->key, files->ca};
    for (size_t i = 0; i < FILES; i++)
        identity->paths[i] = paths[i] ? allocated(strdup(paths[i])) : NULL;
    if (load(identity, read_stamps(identity), error, error_size))
        return identity;
    tls_identity_free(identity);
    return NULL;
}

void tls_identity_free(struct tls_identity *identity)
{
    if (!identity)
        return;
    for (size_t i = 0; i < FILES; i++)
        free(identity->paths[i]);
    SSL_CTX_free(identity->context);
    free(identity);
}

SSL *tls_identity_session(struct tls_identity *identity)
{
    renew(identity);
    SSL *ssl = allocated(SSL_new(identity->context));
    if (identity->role == TLS_LISTENER)
        SSL_set_accept_state(ssl);
    else
        SSL_set_connect_state(ssl);
    return ssl;
}
