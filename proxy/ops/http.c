#include "proxy/ops/http.h"

#include "proxy/ops/memory.h"
#include "proxy/ops/metrics.h"
#include "proxy/ops/responder.h"
#include "proxy/ops/units.h"
#include "proxy/ops/values.h"

#include <errno.h>
#include <netdb.h>
#include <unistd.h>

#define PLAIN_TEXT "text/plain; charset=utf-8"

/* The build makes these from status.html. */
extern const unsigned char status_page[];
extern const size_t status_page_size;

struct http {
    struct responder *responder;
    struct snapshot_source source;
};

struct response {
    const char *status;
    const char *content_type;
};

static struct response plain(struct evbuffer *body, const char *status, const char *text)
{
    evbuffer_add_printf(body, "%s\n", text);
    return (struct response){status, PLAIN_TEXT};
}

static struct response get(const struct http *http, const char *path, struct evbuffer *body)
{
    if (strcmp(path, "/") == 0) {
        evbuffer_add_reference(body, status_page, status_page_size, NULL, NULL);
        return (struct response){"200 OK", "text/html; charset=utf-8"};
    }
    if (strcmp(path, "/healthz") == 0)
        return plain(body, "200 OK", "ok");

    struct snapshot snapshot;
    http->source.take(http->source.context, &snapshot);
    if (strcmp(path, "/readyz") == 0)
        return snapshot.server.draining ? plain(body, "503 Service Unavailable", "draining")
                                        : plain(body, "200 OK", "ok");
    if (strcmp(path, "/metrics") != 0)
        return plain(body, "404 Not Found", "try /, /metrics, /healthz or /readyz");
    metrics_write_text(&snapshot, body);
    return (struct response){"200 OK", "text/plain; version=0.0.4; charset=utf-8"};
}

/* Only the request line matters: no header changes an answer. */
static void handle(void *context, struct request *request, char *text)
{
    char *line = strsep(&text, "\r");
    const char *method = strsep(&line, " ");
    char *target = strsep(&line, " ");
    bool head = strcmp(method, "HEAD") == 0;

    struct evbuffer *body = allocated(evbuffer_new());
    struct response response;
    if (line == NULL || !text_starts_with(text_of(line), "HTTP/1."))
        response = plain(body, "400 Bad Request", "not an HTTP/1 request");
    else if (!head && strcmp(method, "GET") != 0)
        response = plain(body, "405 Method Not Allowed", "this port changes nothing");
    else
        response = get(context, strsep(&target, "?"), body);

    struct evbuffer *reply = allocated(evbuffer_new());
    evbuffer_add_printf(reply,
                        "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
                        "Allow: GET, HEAD\r\nCache-Control: no-store\r\n"
                        "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n",
                        response.status, response.content_type, evbuffer_get_length(body));
    if (!head)
        evbuffer_add_buffer(reply, body);
    evbuffer_free(body);
    request_reply(request, reply);
}

static struct responder *listen_on(struct event_base *events, const struct addrinfo *address,
                                   struct http *http)
{
    struct responder_options options = {
        .terminator = "\r\n\r\n",
        .max_request = 16 * KIB,
        .too_large = "HTTP/1.1 431 Request Header Fields Too Large\r\n"
                     "Content-Length: 0\r\nConnection: close\r\n\r\n",
        .timeout_ms = 10 * SECOND_MS,
        .handle = handle,
        .context = http,
    };
    int listener = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return NULL;
    evutil_make_listen_socket_reuseable(listener);
    /* So that [::] takes IPv4 too, whatever the system's default. */
    if (address->ai_family == AF_INET6)
        setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    return responder_new(events, listener, address->ai_addr, address->ai_addrlen, &options);
}

struct http *http_start(struct event_base *events, const struct endpoint *address,
                        struct snapshot_source source, struct problem *problem)
{
    struct http *http = allocate(sizeof *http);
    http->source = source;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    int status = getaddrinfo(address->host, format_count(address->port).text, &hints, &found);
    const char *cause = gai_strerror(status);
    if (status == 0) {
        http->responder = listen_on(events, found, http);
        cause = strerror(errno);
        freeaddrinfo(found);
    }
    if (http->responder != NULL)
        return http;
    problem_set(problem, "can't listen on %s (--metrics): %s", endpoint_name(address).text, cause);
    free(http);
    return NULL;
}

void http_free(struct http *http)
{
    if (http == NULL)
        return;
    responder_free(http->responder);
    free(http);
}
