#include "proxy/ops/responder.h"

#include "proxy/ops/clock.h"
#include "proxy/ops/memory.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <stdbool.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#define ACCEPT_PAUSE_MS 100

struct request {
    TAILQ_ENTRY(request) link;
    struct responder *responder;
    struct bufferevent *stream; /* NULL once hung up */
    struct event *deadline;
    bool with_handler;
};

struct responder {
    struct responder_options options;
    struct evconnlistener *listener;
    struct event *resume;
    TAILQ_HEAD(, request) requests;
    size_t request_count;
};

static void hang_up(struct request *request)
{
    TAILQ_REMOVE(&request->responder->requests, request, link);
    request->responder->request_count--;
    event_free(request->deadline);
    bufferevent_free(request->stream);
    request->stream = NULL;
    if (!request->with_handler)
        free(request);
}

static void on_deadline(evutil_socket_t socket, short what, void *request)
{
    (void)socket, (void)what;
    hang_up(request);
}

static void on_closed(struct bufferevent *stream, short what, void *request)
{
    (void)stream, (void)what;
    hang_up(request);
}

static void discard_input(struct bufferevent *stream, void *request)
{
    (void)request;
    struct evbuffer *input = bufferevent_get_input(stream);
    evbuffer_drain(input, evbuffer_get_length(input));
}

/* Closing with input unread would reset the connection, and could take the reply with it. */
static void on_reply_sent(struct bufferevent *stream, void *request)
{
    shutdown(bufferevent_getfd(stream), SHUT_WR);
    bufferevent_setcb(stream, discard_input, NULL, on_closed, request);
    bufferevent_enable(stream, EV_READ);
}

void request_reply(struct request *request, struct evbuffer *reply)
{
    request->with_handler = false;
    if (request->stream == NULL) {
        free(request);
    } else {
        bufferevent_setcb(request->stream, NULL, on_reply_sent, on_closed, request);
        bufferevent_write_buffer(request->stream, reply);
    }
    evbuffer_free(reply);
}

static void on_input(struct bufferevent *stream, void *context)
{
    struct request *request = context;
    const struct responder_options *options = &request->responder->options;
    struct evbuffer *input = bufferevent_get_input(stream);
    ev_ssize_t end =
        evbuffer_search(input, options->terminator, strlen(options->terminator), NULL).pos;
    size_t size = end >= 0 ? (size_t)end : evbuffer_get_length(input);
    if (end < 0 && size <= options->max_request)
        return;

    bufferevent_disable(stream, EV_READ);
    if (size > options->max_request) {
        struct evbuffer *refusal = allocated(evbuffer_new());
        evbuffer_add(refusal, options->too_large, strlen(options->too_large));
        request_reply(request, refusal);
        return;
    }
    char *text = allocate(size + 1);
    evbuffer_remove(input, text, size);
    request->with_handler = true;
    options->handle(options->context, request, text);
    free(text);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t socket,
                      struct sockaddr *peer, int peer_size, void *context)
{
    (void)peer, (void)peer_size;
    struct responder *responder = context;
    if (responder->request_count == RESPONDER_MAX_CONNECTIONS)
        hang_up(TAILQ_FIRST(&responder->requests));

    struct event_base *events = evconnlistener_get_base(listener);
    struct request *request = allocate(sizeof *request);
    request->responder = responder;
    request->stream = allocated(bufferevent_socket_new(events, socket, BEV_OPT_CLOSE_ON_FREE));
    request->deadline = allocated(evtimer_new(events, on_deadline, request));
    TAILQ_INSERT_TAIL(&responder->requests, request, link);
    responder->request_count++;

    struct timeval timeout = clock_interval(responder->options.timeout_ms);
    evtimer_add(request->deadline, &timeout);
    bufferevent_setcb(request->stream, on_input, NULL, on_closed, request);
    bufferevent_enable(request->stream, EV_READ);
}

/* With no descriptor left, the socket stays readable and the loop would spin. */
static void on_accept_failed(struct evconnlistener *listener, void *context)
{
    struct responder *responder = context;
    struct timeval pause = clock_interval(ACCEPT_PAUSE_MS);
    evconnlistener_disable(listener);
    evtimer_add(responder->resume, &pause);
}

static void on_resume(evutil_socket_t socket, short what, void *listener)
{
    (void)socket, (void)what;
    evconnlistener_enable(listener);
}

struct responder *responder_new(struct event_base *events, int socket,
                                const struct sockaddr *address, socklen_t address_size,
                                const struct responder_options *options)
{
    if (bind(socket, address, address_size) != 0 ||
        listen(socket, RESPONDER_MAX_CONNECTIONS) != 0) {
        int cause = errno;
        close(socket);
        errno = cause;
        return NULL;
    }
    struct responder *responder = allocate(sizeof *responder);
    responder->options = *options;
    TAILQ_INIT(&responder->requests);
    responder->listener = allocated(evconnlistener_new(
        events, on_accept, responder, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, socket));
    evconnlistener_set_error_cb(responder->listener, on_accept_failed);
    responder->resume = allocated(evtimer_new(events, on_resume, responder->listener));
    return responder;
}

void responder_free(struct responder *responder)
{
    if (responder == NULL)
        return;
    for (struct request *request = TAILQ_FIRST(&responder->requests), *next; request != NULL;
         request = next) {
        next = TAILQ_NEXT(request, link);
        hang_up(request);
    }
    event_free(responder->resume);
    evconnlistener_free(responder->listener);
    free(responder);
}
