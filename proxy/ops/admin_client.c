/* The side of the admin commands that the operator runs. */
#include "proxy/ops/admin.h"
#include "proxy/ops/admin_text.h"
#include "proxy/ops/clock.h"
#include "proxy/ops/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

static bool connect_to_proxy(int link, const char *directory, struct problem *problem)
{
    struct timeval timeout = clock_interval(ADMIN_TIMEOUT_MS);
    setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(link, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    int folder = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct sockaddr_un address = admin_socket_address(directory, folder);
    bool connected = folder >= 0 && connect(link, (struct sockaddr *)&address, sizeof address) == 0;
    int cause = errno;
    if (folder >= 0)
        close(folder);
    if (connected)
        return true;
    if (cause == ENOENT || cause == ECONNREFUSED)
        return problem_set(problem,
                           "no proxy is running on the store %s; name its folder with "
                           "--store",
                           directory);
    return problem_set(problem, "can't reach %s/" ADMIN_SOCKET_NAME ": %s%s", directory,
                       strerror(cause), cause == EACCES ? "; run this as the proxy's user" : "");
}

static json_t *ask(const char *directory, const json_t *request, struct problem *problem)
{
    int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (link < 0) {
        problem_set(problem, "can't make a socket: %s", strerror(errno));
        return NULL;
    }
    FILE *replies = allocated(fdopen(link, "r"));
    json_t *answer = NULL;
    if (connect_to_proxy(link, directory, problem)) {
        char *line = allocated(json_dumps(request, JSON_COMPACT));
        dprintf(link, "%s\n", line);
        free(line);
        answer = json_loadf(replies, JSON_DISABLE_EOF_CHECK, NULL);
        if (answer == NULL)
            problem_set(problem, "the proxy on the store %s didn't answer", directory);
    }
    fclose(replies);
    return answer;
}

int admin_client_run(const char *directory, const json_t *request, bool as_json)
{
    struct problem problem;
    json_t *answer = ask(directory, request, &problem);
    if (answer == NULL)
        answer = json_pack("{ss}", "error", problem.text);
    if (as_json) {
        json_dumpf(answer, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
        putchar('\n');
    } else {
        admin_print_answer(stdout, answer);
    }
    fflush(stdout);
    const char *error = json_string_value(json_object_get(answer, "error"));
    if (error != NULL)
        fprintf(stderr, "amqp-dedup: %s\n", error);
    int status = error != NULL ? EXIT_FAILURE : EXIT_SUCCESS;
    json_decref(answer);
    return status;
}
