/* Bytes from one side, cut into frames. They are parsed and forwarded where they were read. Only
 * the start of an unfinished frame is kept. */
#ifndef PROXY_CORE_INPUT_H
#define PROXY_CORE_INPUT_H

#include "proxy/core/buffer.h"
#include "proxy/core/connection.h"

#define MAX_READ_SIZE ((size_t)1024 * 1024)
/* Unparsed bytes up to this size are copied in front of the next read. */
#define MAX_CARRIED ((size_t)256 * 1024)
#define ARENA_SIZE (2 * MAX_READ_SIZE)
#define SMALL_REMAINDER ((size_t)16 * 1024)

struct input {
    struct buffer stash;
    struct text parsing; /* output may point into this until the turn ends */
    uint64_t crowded_ms; /* when frames got stuck behind a method whose header is missing */
    bool crowded;
    bool trickling; /* the last read finished no frame, so the next goes behind the stash */
    bool reading_to_stash;
    bool stash_lent;
    bool stalled;
    bool ended;   /* nothing more is read */
    bool refused; /* nor is what was read parsed */
};

/* Offers the kept bytes again. */
void input_resume(struct connection *connection, enum side from);

/* Whether frames of other channels may wait a little longer behind a message's method. */
bool input_can_wait_for_header(struct connection *connection, enum side from, size_t waiting);

void input_end_turn(struct connection *connection, enum side from);

#endif
