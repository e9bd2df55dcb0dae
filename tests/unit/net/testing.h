#ifndef TESTS_UNIT_NET_TESTING_H
#define TESTS_UNIT_NET_TESTING_H

#include "proxy/net/address.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static inline union socket_address at(const char *host, uint16_t port)
{
    union socket_address address;
    assert_true(address_parse(host, port, &address));
    return address;
}

#endif
