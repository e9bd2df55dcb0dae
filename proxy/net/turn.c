#include "proxy/net/turn.h"

#include "proxy/ops/clock.h"
#include "store/local.h"

#include <time.h>

void turn_begin(struct turn *turn)
{
    if (turn->open)
        return;
    turn->open = true;
    struct store_time now = {clock_read_ms(CLOCK_REALTIME), clock_read_ms(CLOCK_BOOTTIME)};
    turn->now_ms = now.steady_ms;
    store_set_time(turn->store, now);
    engine_set_time(turn->engine, now.steady_ms);
    /* This queues it behind every event that the current pass has found ready. */
    event_active(&turn->end, 0, 0);
}

static void end_turn(struct turn *turn)
{
    turn->open = false;
    engine_end_turn(turn->engine, turn->flush);
}

void turn_end_if_full(struct turn *turn)
{
    if (engine_turn_is_full(turn->engine))
        end_turn(turn);
}

static void on_end(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct turn *turn = context;
    if (turn->open)
        end_turn(turn);
}

static void on_upkeep(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct turn *turn = context;
    turn_begin(turn);
    event_add_ms(&turn->upkeep, store_maintain(turn->store));
}

void turn_init(struct turn *turn, struct event_base *events, struct engine *engine,
               struct store *store, void (*flush)(void *owner))
{
    *turn = (struct turn){.engine = engine, .store = store, .flush = flush};
    event_assign(&turn->end, events, -1, 0, on_end, turn);
    event_assign(&turn->upkeep, events, -1, 0, on_upkeep, turn);
    event_add_ms(&turn->upkeep, 0);
}

void turn_destroy(struct turn *turn)
{
    event_del(&turn->end);
    event_del(&turn->upkeep);
}
