#include "tests/sim/rig.h"

struct policy rig_default_policy(struct rule *rule)
{
    *rule = (struct rule){.name = "default", .window_ms = 600000, .scope = SCOPE_DEFAULT};
    return (struct policy){.rules = rule,
                           .rule_count = 1,
                           .bypass_header = "x-dedup-bypass",
                           .limits = {.max_frame = 16 << 20,
                                      .max_body = 1 << 20,
                                      .max_held_per_connection = 64 << 20,
                                      .max_held = 256 << 20,
                                      .handshake_timeout_ms = 15000}};
}

void rig_open(struct rig *rig, struct engine *engine)
{
    *rig = (struct rig){.engine = engine, .piece_size = SIZE_MAX};
    rig->connection = connection_new(engine, "client", rig);
}

static void flush(void *owner)
{
    struct rig *rig = owner;
    for (enum side to = CLIENT; to < SIDES; to++) {
        struct iovec span;
        while (!rig->stuck[to] && connection_output(rig->connection, to, &span, 1) > 0) {
            size_t size = span.iov_len < rig->piece_size ? span.iov_len : rig->piece_size;
            wire_put(&rig->out[to], span.iov_base, size);
            connection_sent(rig->connection, to, size);
        }
    }
}

void rig_end_turn(struct engine *engine)
{
    engine_end_turn(engine, flush);
}

void rig_feed(struct rig *rig, enum side from, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        if (engine_turn_is_full(rig->engine))
            rig_end_turn(rig->engine);
        struct iovec space = connection_input_space(rig->connection, from);
        size_t piece = size - done < space.iov_len ? size - done : space.iov_len;
        memcpy(space.iov_base, (const uint8_t *)data + done, piece);
        connection_received(rig->connection, from, piece);
        done += piece;
    }
}

void rig_feed_method(struct rig *rig, enum side from, uint16_t channel, amqp_method_number_t id,
                     void *fields)
{
    struct bytes frame = {0};
    wire_put_method(&frame, channel, id, fields);
    rig_feed(rig, from, frame.data, frame.size);
    rig_end_turn(rig->engine);
}

void rig_greet(struct rig *rig, struct login_guard guard)
{
    rig_feed(rig, CLIENT, WIRE_PROTOCOL_HEADER, WIRE_PROTOCOL_HEADER_SIZE);
    connection_upstream_ready(rig->connection, guard);
    rig_end_turn(rig->engine);
    rig_feed_method(rig, BROKER, 0, AMQP_CONNECTION_START_METHOD, &(amqp_connection_start_t){0});
}

void rig_log_in(struct rig *rig, const char *mechanism, amqp_bytes_t response)
{
    rig_feed_method(rig, CLIENT, 0, AMQP_CONNECTION_START_OK_METHOD,
                    &(amqp_connection_start_ok_t){.mechanism = amqp_cstring_bytes(mechanism),
                                                  .response = response});
}

void rig_open_channel(struct rig *rig, uint16_t heartbeat_s)
{
    rig_feed_method(rig, BROKER, 0, AMQP_CONNECTION_TUNE_METHOD,
                    &(amqp_connection_tune_t){3, 131072, heartbeat_s});
    rig_feed_method(rig, CLIENT, 0, AMQP_CONNECTION_TUNE_OK_METHOD,
                    &(amqp_connection_tune_ok_t){3, 131072, heartbeat_s});
    rig_feed_method(rig, CLIENT, 0, AMQP_CONNECTION_OPEN_METHOD,
                    &(amqp_connection_open_t){.virtual_host = amqp_cstring_bytes("/")});
    rig_feed_method(rig, BROKER, 0, AMQP_CONNECTION_OPEN_OK_METHOD,
                    &(amqp_connection_open_ok_t){{0}});
    rig_feed_method(rig, CLIENT, 1, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){{0}});
    rig_feed_method(rig, BROKER, 1, AMQP_CHANNEL_OPEN_OK_METHOD, &(amqp_channel_open_ok_t){{0}});
}
