/* A listening socket that takes one request on each connection, answers, and hangs up.
 *
 * HTTP and the admin socket both stand on it. evhttp in libevent 2.1 can bound neither the number
 * of connections nor the whole time that one takes. */
#ifndef PROXY_OPS_RESPONDER_H
#define PROXY_OPS_RESPONDER_H

#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/socket.h>

/* At the cap the oldest connection goes, so that idle ones can't lock a probe out. */
#define RESPONDER_MAX_CONNECTIONS 32

struct responder;
struct request;

struct responder_options {
    const char *terminator; /* what ends a request */
    size_t max_request;
    const char *too_large; /* the reply to a longer one */
    uint64_t timeout_ms;   /* from accept to close */
    /* Must lead to one call of request_reply, now or later. `text` lasts only for the call. */
    void (*handle)(void *context, struct request *request, char *text);
    void *context;
};

/* Takes over a new, non-blocking socket. NULL, with errno set, if it can't listen. */
struct responder *responder_new(struct event_base *events, int socket,
                                const struct sockaddr *address, socklen_t address_size,
                                const struct responder_options *options);
void responder_free(struct responder *responder);

/* Takes over `reply`. Safe after the peer or the responder has gone. */
void request_reply(struct request *request, struct evbuffer *reply);

#endif
