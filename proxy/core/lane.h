/* One direction of one channel: frames come in, and are forwarded, skipped or held (lane.c); what
 * is held leaves again in order (waiting.c). */
#ifndef PROXY_CORE_LANE_H
#define PROXY_CORE_LANE_H

#include "proxy/core/held.h"

/* What becomes of the frames of the message that is arriving. */
enum disposition {
    BETWEEN_MESSAGES,
    FORWARD,
    SKIP,
    HOLD,     /* they join `filling` */
    ASSEMBLE, /* they join `assembly`, until there is enough to describe the message */
    AUDIT     /* they join `assembly`, to go to the audit exchange */
};

struct fate {
    enum disposition disposition;
    struct client_tag ack; /* of a dropped publish: due after its last frame */
};

struct lane {
    struct fate fate;
    bool header_due;
    uint64_t body_left;
    struct held *filling;
    struct buffer assembly;
    struct buffer deferred; /* the proxy's own frames, while a message streams through */

    struct held_list places[PLACES];
    uint64_t moved_ms;     /* when a head's wait last ended other than by running out of time */
    uint64_t poll_ms;      /* when to ask again about other replicas' claims, or 0 */
    uint64_t yield_ms;     /* when to release the claims behind a head that is stuck, or 0 */
    uint64_t reclaimed_ms; /* when they were last asked for again */
    bool releasing;
    bool claims_yielded; /* nothing behind the head may claim its id */
};

enum intake {
    INTAKE_TAKEN,
    INTAKE_NEEDS_MORE, /* input */
    INTAKE_STALLED     /* until something else happens */
};

void lane_init(struct lane *lane);
void lane_free(struct channel *channel, enum side from);

/* The fast path: takes messages that lie whole at the front of the input. False if none does. */
bool lane_take_messages(struct connection *connection, enum side from, struct frames *input);

/* Takes one frame. `rest` is the input behind it. */
enum intake lane_take_frame(struct channel *channel, enum side from, const struct frame *frame,
                            struct frames rest);

void lane_set_fate(struct channel *channel, enum side from, struct fate fate);

/* Acts on a verdict other than VERDICT_WAIT, for the message's frames so far. */
void lane_carry_out(struct channel *channel, enum side from, struct message *message,
                    enum verdict verdict, struct frames frames, bool complete);

static inline bool lane_has(const struct lane *lane, enum place place)
{
    return !TAILQ_EMPTY(&lane->places[place]);
}

static inline bool lane_has_parked(const struct lane *lane)
{
    return lane_has(lane, PLACE_PARKED) || lane_has(lane, PLACE_WOKEN);
}

static inline bool lane_has_waiting(const struct lane *lane)
{
    return lane_has(lane, PLACE_QUEUE) || lane_has_parked(lane);
}

#endif
