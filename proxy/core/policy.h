/* What the operator asked for, as the core needs it. The core owns none of these strings. */
#ifndef PROXY_CORE_POLICY_H
#define PROXY_CORE_POLICY_H

#include "proxy/amqp/text.h"

enum mode {
    MODE_DROP,
    MODE_OBSERVE,
    MODE_OFF
};

enum id_kind {
    ID_MESSAGE_ID,
    ID_CORRELATION_ID,
    ID_HEADER,
    ID_BODY
};

struct id_source {
    enum id_kind kind;
    const char *header; /* with ID_HEADER */
};

enum scope_part {
    SCOPE_USER = 1,
    SCOPE_VHOST = 2,
    SCOPE_EXCHANGE = 4,
    SCOPE_ROUTING_KEY = 8,
    SCOPE_HEADERS = 16, /* for a headers exchange that was declared elsewhere */
    SCOPE_DEFAULT = SCOPE_USER | SCOPE_VHOST | SCOPE_EXCHANGE | SCOPE_ROUTING_KEY
};

struct rule {
    const char *name;
    /* fnmatch(3) patterns. NULL matches anything. */
    const char *vhost;
    const char *exchange;
    const char *routing_key;

    enum mode mode;
    uint64_t window_ms;
    struct id_source id;
    unsigned scope;
    bool drop_republishes;
    const char *ttl_header; /* or NULL: milliseconds that shorten one message's window */
};

struct limits {
    uint64_t max_frame;
    uint64_t max_body; /* the largest body that ID_BODY hashes */
    uint64_t max_held_per_connection;
    uint64_t max_held;
    uint64_t handshake_timeout_ms;
};

/* How many different id sources the rules may use between them: each costs every delivery a mark.
 */
#define POLICY_MAX_ID_SOURCES 8

struct policy {
    const struct rule *rules; /* the first match wins, and the last rule matches anything */
    size_t rule_count;
    const char *const *consume_queues; /* fnmatch(3) patterns */
    size_t consume_queue_count;
    const char *bypass_header;  /* or NULL */
    const char *audit_exchange; /* or NULL */
    struct limits limits;
};

/* Where a message goes, and who sent it there. */
struct address {
    struct text user;
    struct text vhost;
    struct text exchange;
    struct text routing_key;
};

const struct rule *policy_rule(const struct policy *policy, const struct address *address);
bool policy_filters_queue(const struct policy *policy, struct text queue);
uint64_t policy_longest_window_ms(const struct policy *policy);

bool id_source_equal(struct id_source a, struct id_source b);

/* Lists the different id sources of the rules, at most `room` of them, and returns how many. */
size_t policy_id_sources(const struct policy *policy, struct id_source *sources, size_t room);

#endif
