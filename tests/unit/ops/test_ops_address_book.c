#include "proxy/ops/address_book.h"
#include "tests/unit/ops/support.h"

#include <event2/event.h>
#include <fcntl.h>

struct census {
    size_t all;
    size_t steady;
};

static void count(void *context, const struct address *address)
{
    struct census *census = context;
    census->all++;
    census->steady += text_is(address->user, "user") && text_is(address->vhost, "/") &&
                      text_is(address->exchange, "steady") && text_is(address->routing_key, "0");
}

static struct census take_census(const struct address_book *book)
{
    struct census census = {0};
    address_book_each(book, count, &census);
    return census;
}

static void add(struct address_book *book, const char *exchange, int key)
{
    char routing_key[16];
    snprintf(routing_key, sizeof routing_key, "%d", key);
    address_book_add(book, &(struct address){text_of("user"), text_of("/"), text_of(exchange),
                                             text_of(routing_key)});
}

struct fixture {
    struct event_base *events;
    struct address_book *book;
    char folder[32];
    char file[64];
};

static struct fixture open_book(void)
{
    struct fixture fixture = {.events = event_base_new(), .folder = "/tmp/amqp-dedup-XXXXXX"};
    assert_non_null(mkdtemp(fixture.folder));
    snprintf(fixture.file, sizeof fixture.file, "%s/addresses", fixture.folder);
    fixture.book = address_book_open(fixture.events, fixture.folder);
    return fixture;
}

static void remove_book(struct fixture *fixture)
{
    address_book_close(fixture->book);
    event_base_free(fixture->events);
    unlink(fixture->file);
    assert_int_equal(rmdir(fixture->folder), 0);
}

static void keys_that_never_repeat_push_out_only_their_own(void **state)
{
    (void)state;
    struct fixture fixture = open_book();
    add(fixture.book, "steady", 0);
    add(fixture.book, "steady", 0);
    for (int key = 0; key < 100000; key++)
        add(fixture.book, "replies", key);
    assert_int_equal(take_census(fixture.book).all, 1 + BOOK_MAX_KEYS_PER_SENDER);
    assert_int_equal(take_census(fixture.book).steady, 1);
    remove_book(&fixture);
}

static void the_book_is_capped_however_many_senders_there_are(void **state)
{
    (void)state;
    struct fixture fixture = open_book();
    for (int key = 0; key < 100000; key++) {
        char exchange[16];
        snprintf(exchange, sizeof exchange, "%d", key / 100);
        add(fixture.book, exchange, key);
    }
    assert_in_range(take_census(fixture.book).all, BOOK_MAX_SENDERS,
                    BOOK_MAX_KEYS + BOOK_MAX_SENDERS);
    remove_book(&fixture);
}

static void a_torn_file_gives_the_addresses_before_the_tear(void **state)
{
    (void)state;
    struct fixture fixture = open_book();
    add(fixture.book, "steady", 0);
    add(fixture.book, "steady", 1);
    address_book_close(fixture.book);
    assert_int_equal(truncate(fixture.file, 20), 0);
    fixture.book = address_book_open(fixture.events, fixture.folder);
    assert_int_equal(take_census(fixture.book).all, 1);
    assert_int_equal(take_census(fixture.book).steady, 1);
    remove_book(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_that_never_repeat_push_out_only_their_own),
        cmocka_unit_test(the_book_is_capped_however_many_senders_there_are),
        cmocka_unit_test(a_torn_file_gives_the_addresses_before_the_tear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
