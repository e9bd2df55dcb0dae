#include "proxy/ops/responder.h"
#include "tests/unit/ops/support.h"

#include <netinet/in.h>

struct fixture {
    struct event_base *events;
    struct responder *responder;
    struct sockaddr_in address;
    struct request *unanswered;
};

static void keep_for_later(void *context, struct request *request, char *text)
{
    assert_string_equal(text, "hello");
    ((struct fixture *)context)->unanswered = request;
}

static void start(struct fixture *fixture, uint64_t timeout_ms)
{
    *fixture = (struct fixture){
        .events = event_base_new(),
        .address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)}};
    struct responder_options options = {"\n",       100000,         "too large",
                                        timeout_ms, keep_for_later, fixture};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    struct sockaddr *address = (struct sockaddr *)&fixture->address;
    socklen_t size = sizeof fixture->address;
    fixture->responder = responder_new(fixture->events, listener, address, size, &options);
    getsockname(listener, address, &size);
}

static int dial(struct fixture *fixture)
{
    int link = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(link, (struct sockaddr *)&fixture->address, sizeof fixture->address),
                     0);
    return link;
}

static void run_briefly(struct fixture *fixture)
{
    event_base_loopexit(fixture->events, &(struct timeval){.tv_usec = 5000});
    event_base_dispatch(fixture->events);
}

static void a_trickle_of_bytes_does_not_put_off_the_deadline(void **state)
{
    (void)state;
    struct fixture fixture;
    start(&fixture, 100);
    int link = dial(&fixture);
    int sent = 0;
    for (; sent < 2000 && send(link, "a", 1, MSG_NOSIGNAL) == 1; sent++)
        run_briefly(&fixture);
    assert_in_range(sent, 1, 1999);
    close(link);
    responder_free(fixture.responder);
    event_base_free(fixture.events);
}

static void a_reply_may_come_after_the_responder_has_gone(void **state)
{
    (void)state;
    struct fixture fixture;
    start(&fixture, 60000);
    int link = dial(&fixture);
    assert_int_equal(write(link, "hello\n", 6), 6);
    for (int i = 0; i < 2000 && fixture.unanswered == NULL; i++)
        run_briefly(&fixture);
    responder_free(fixture.responder);
    struct evbuffer *reply = evbuffer_new();
    evbuffer_add(reply, "late", 4);
    request_reply(fixture.unanswered, reply);
    event_base_free(fixture.events);
    char byte;
    assert_int_equal(read(link, &byte, 1), 0);
    close(link);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trickle_of_bytes_does_not_put_off_the_deadline),
        cmocka_unit_test(a_reply_may_come_after_the_responder_has_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
