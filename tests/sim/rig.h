/* One connection with no peers behind it, for tests that write both sides' bytes themselves. */
#ifndef TESTS_SIM_RIG_H
#define TESTS_SIM_RIG_H

#include "proxy/core/connection.h"
#include "tests/sim/wire.h"

struct rig {
    struct engine *engine;
    struct connection *connection;
    struct bytes out[SIDES];
    bool stuck[SIDES]; /* the socket takes nothing */
    size_t piece_size; /* the most that one write takes */
};

/* The settings that the proxy has by default. The policy points to the rule. */
struct policy rig_default_policy(struct rule *rule);

/* The rig must not move afterwards. */
void rig_open(struct rig *rig, struct engine *engine);

/* Neither waits for the core to want input. */
void rig_feed(struct rig *rig, enum side from, const void *data, size_t size);
void rig_feed_method(struct rig *rig, enum side from, uint16_t channel, amqp_method_number_t id,
                     void *fields);

/* For every rig of the engine. */
void rig_end_turn(struct engine *engine);

/* Up to connection.start. */
void rig_greet(struct rig *rig, struct login_guard guard);
void rig_log_in(struct rig *rig, const char *mechanism, amqp_bytes_t response);

/* The rest of the handshake, and channel 1. */
void rig_open_channel(struct rig *rig, uint16_t heartbeat_s);

#endif
