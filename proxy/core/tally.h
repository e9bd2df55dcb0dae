/* What the core counts. Everything only rises, except where it says "now". */
#ifndef PROXY_CORE_TALLY_H
#define PROXY_CORE_TALLY_H

#include "proxy/amqp/text.h"

/* Why a publish went to the broker. */
enum reason {
    REASON_FIRST,
    REASON_NO_ID,
    REASON_REPUBLISH,
    REASON_UNSURE, /* it waited in vain for an earlier copy's fate */
    REASON_OBSERVED,
    REASON_BYPASS,
    REASON_OFF,
    REASON_TOO_LARGE, /* the id is the body, and the body is over the limit */
    REASONS
};

/* Why the proxy closed a connection or a channel. */
enum fault {
    FAULT_PROTOCOL, /* not AMQP at all */
    FAULT_MALFORMED,
    FAULT_FRAME_TOO_LARGE,
    FAULT_TABLE_TOO_DEEP,
    FAULT_HANDSHAKE_TIMEOUT,
    FAULT_LOGIN_REFUSED,
    FAULT_HELD_LIMIT,
    FAULT_MISSED_HEARTBEATS,
    FAULTS
};

/* Label values, in the order of the enums. */
extern const char *const reason_names[REASONS];
extern const char *const fault_names[FAULTS];

/* Counts for one exchange, or for one queue on the consuming side. */
struct tally_row {
    struct name vhost;
    struct name name;
    uint64_t forwarded[REASONS]; /* for a queue: handed to the application */
    uint64_t dropped;
    uint64_t dropped_bytes; /* of bodies */
    uint64_t would_drop;    /* in observe mode */
};

#define TALLY_MAX_ROWS 500

struct tally_table {
    struct tally_row *rows[TALLY_MAX_ROWS];
    size_t row_count;
    struct tally_row overflow; /* whatever came after the rows ran out; its names are empty */
};

#define TALLY_AGE_BUCKETS 14
extern const uint64_t tally_age_bounds_ms[TALLY_AGE_BUCKETS];

struct tally {
    struct tally_table exchanges;
    struct tally_table queues;

    /* How old the first copy was when a duplicate publish came. Not cumulative; the last is +Inf.
     */
    uint64_t ages[TALLY_AGE_BUCKETS + 1];
    uint64_t age_sum_ms;

    uint64_t connections;     /* that sent an AMQP header */
    uint64_t connections_now; /* of those */
    uint64_t passed_through;  /* connections in AMQP 1.0 or 0-8 */
    uint64_t blocked_now;     /* connections under connection.blocked */
    uint64_t faults[FAULTS];

    uint64_t received;    /* deliveries whose id was marked as received */
    uint64_t waits;       /* copies that had to wait for an earlier one */
    uint64_t unconfirmed; /* first copies that were nacked, returned, rolled back or cut off */
    uint64_t claims_now;  /* ids whose first copy is unsettled */
    uint64_t held_bytes_now;
    uint64_t audited;
    uint64_t audit_failures;
};

void tally_count_age(struct tally *tally, uint64_t age_ms);

#endif
