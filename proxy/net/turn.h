/* The core's turns, one to a pass of the event loop, and the clocks and upkeep that go with them.
 */
#ifndef PROXY_NET_TURN_H
#define PROXY_NET_TURN_H

#include "proxy/core/engine.h"
#include "proxy/ops/clock.h"

#include <event2/event.h>
#include <event2/event_struct.h>

struct turn {
    struct engine *engine;
    struct store *store;
    void (*flush)(void *owner);
    struct event end;
    struct event upkeep;
    uint64_t now_ms;
    bool open;
};

void turn_init(struct turn *turn, struct event_base *events, struct engine *engine,
               struct store *store, void (*flush)(void *owner));
void turn_destroy(struct turn *turn);

/* Sets the clocks, and has the turn end after the sockets that are ready now. Free if it is open.
 */
void turn_begin(struct turn *turn);

/* Call after feeding input, as the last act of a callback: any pair may be freed. */
void turn_end_if_full(struct turn *turn);

static inline void event_add_ms(struct event *event, uint64_t timeout_ms)
{
    struct timeval timeout = clock_interval(timeout_ms);
    event_add(event, &timeout);
}

#endif
