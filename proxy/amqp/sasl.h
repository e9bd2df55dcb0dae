/* Who a login claims to be, and the protocol headers that come before it. */
#ifndef PROXY_AMQP_SASL_H
#define PROXY_AMQP_SASL_H

#include "proxy/amqp/reader.h"

#define PROTOCOL_HEADER_SIZE 8
#define PROTOCOL_HEADER_0_9_1 "AMQP\x00\x00\x09\x01"

enum protocol {
    PROTOCOL_0_9_1,
    PROTOCOL_1_0_SASL,
    PROTOCOL_OTHER_AMQP, /* 0-8, or 1.0 with no login */
    PROTOCOL_TLS,
    PROTOCOL_UNKNOWN
};

enum protocol protocol_of(const uint8_t header[PROTOCOL_HEADER_SIZE]);

enum login_kind {
    LOGIN_USER,
    LOGIN_ANONYMOUS,
    LOGIN_EXTERNAL,
    LOGIN_UNKNOWN /* a mechanism or a response that names no one user */
};

struct login {
    enum login_kind kind;
    struct text user; /* the mechanism's name, except with LOGIN_USER; never the password */
};

struct login sasl_login(struct text mechanism, struct text response);

/* The login in a whole AMQP 1.0 sasl-init frame. */
struct login sasl_init_login(struct text frame);

#endif
