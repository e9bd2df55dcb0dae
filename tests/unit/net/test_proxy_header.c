#include "proxy/net/proxy_header.h"
#include "tests/unit/net/testing.h"

#define SIGNATURE "\x0d\x0a\x0d\x0a\x00\x0d\x0a\x51\x55\x49\x54\x0a"
#define WIDEST "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"

static void check(enum proxy_protocol version, const char *client_host, const char *listener_host,
                  const char *expected, size_t size_with_terminator)
{
    union socket_address client = at(client_host, 0xfffe);
    union socket_address listener = at(listener_host, 0x3039);
    struct proxy_header header = proxy_header(version, &client, &listener);
    assert_int_equal(header.size, size_with_terminator - 1);
    assert_memory_equal(header.bytes, expected, header.size);
}

static void version_1_is_a_line(void **state)
{
    (void)state;
    static const char mapped[] = "PROXY TCP4 192.0.2.1 192.0.2.2 65534 12345\r\n";
    static const char longest[] = "PROXY TCP6 " WIDEST " " WIDEST " 65534 12345\r\n";
    check(PROXY_PROTOCOL_V1, "::ffff:192.0.2.1", "::ffff:192.0.2.2", mapped, sizeof mapped);
    check(PROXY_PROTOCOL_V1, WIDEST, WIDEST, longest, sizeof longest);
}

static void version_2_is_binary(void **state)
{
    (void)state;
    static const char v4[] = SIGNATURE "\x21\x11\x00\x0c\xc0\x00\x02\x01\xc0\x00\x02\x02"
                                       "\xff\xfe\x30\x39";
    static const char v6[] = SIGNATURE "\x21\x21\x00\x24"
                                       "\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\x01"
                                       "\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\x02"
                                       "\xff\xfe\x30\x39";
    check(PROXY_PROTOCOL_V2, "192.0.2.1", "192.0.2.2", v4, sizeof v4);
    check(PROXY_PROTOCOL_V2, "2001:db8::1", "2001:db8::2", v6, sizeof v6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_is_a_line),
        cmocka_unit_test(version_2_is_binary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
