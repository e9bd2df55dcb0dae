#include "proxy/ops/admin.h"

#include "proxy/ops/inquiry.h"
#include "proxy/ops/memory.h"
#include "proxy/ops/metrics.h"
#include "proxy/ops/responder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct admin {
    const struct admin_target *target;
    struct responder *responder;
    int folder;
};

struct sockaddr_un admin_socket_address(const char *directory, int folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t room = sizeof address.sun_path;
    /* An address holds 107 bytes, and a volume's path is often longer. */
    if ((size_t)snprintf(address.sun_path, room, "%s/" ADMIN_SOCKET_NAME, directory) >= room)
        snprintf(address.sun_path, room, "/proc/self/fd/%d/" ADMIN_SOCKET_NAME, folder);
    return address;
}

static int append(const char *bytes, size_t size, void *buffer)
{
    return evbuffer_add(buffer, bytes, size);
}

static void reply(void *request, json_t *answer)
{
    struct evbuffer *bytes = allocated(evbuffer_new());
    json_dump_callback(answer, append, bytes, JSON_COMPACT);
    json_decref(answer);
    request_reply(request, bytes);
}

static json_t *stats(const struct admin_target *target)
{
    struct snapshot snapshot;
    target->source.take(target->source.context, &snapshot);
    return metrics_to_json(&snapshot);
}

static void handle(void *context, struct request *request, char *text)
{
    const struct admin_target *target = ((struct admin *)context)->target;
    json_t *message = json_loads(text, 0, NULL);
    const char *command = "";
    const char *id = NULL;
    json_unpack(message, "{ss s?s}", "command", &command, "id", &id);

    bool forget = strcmp(command, "forget") == 0;
    if (strcmp(command, "stats") == 0)
        reply(request, stats(target));
    else if (strcmp(command, "drops") == 0)
        reply(request, json_pack("{so}", "drops", drops_to_json(target->journal->drops, NULL)));
    else if (id != NULL && (forget || strcmp(command, "explain") == 0))
        inquiry_start(target, message, forget, reply, request);
    else
        reply(request, json_pack("{ss}", "error", "the proxy doesn't know this request"));
    json_decref(message);
}

static struct responder *listen_in(struct event_base *events, const char *directory,
                                   struct admin *admin)
{
    struct responder_options options = {.terminator = "\n",
                                        .max_request = ADMIN_MAX_REQUEST,
                                        .too_large = "{\"error\":\"the request is over 1MiB\"}",
                                        .timeout_ms = ADMIN_TIMEOUT_MS,
                                        .handle = handle,
                                        .context = admin};
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return NULL;
    /* The file inherits this mode. The folder may be open to all, as an emptyDir is. */
    fchmod(listener, 0600);
    unlinkat(admin->folder, ADMIN_SOCKET_NAME, 0);
    struct sockaddr_un address = admin_socket_address(directory, admin->folder);
    return responder_new(events, listener, (struct sockaddr *)&address, sizeof address, &options);
}

struct admin *admin_start(struct event_base *events, const char *directory,
                          const struct admin_target *target, struct problem *problem)
{
    struct admin *admin = allocate(sizeof *admin);
    admin->target = target;
    admin->folder = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (admin->folder >= 0)
        admin->responder = listen_in(events, directory, admin);
    if (admin->responder != NULL)
        return admin;
    problem_set(problem, "can't listen on %s/" ADMIN_SOCKET_NAME ": %s", directory,
                strerror(errno));
    admin_free(admin);
    return NULL;
}

void admin_free(struct admin *admin)
{
    if (admin == NULL)
        return;
    responder_free(admin->responder);
    if (admin->folder >= 0) {
        unlinkat(admin->folder, ADMIN_SOCKET_NAME, 0);
        close(admin->folder);
    }
    free(admin);
}
