/* Two connections on one engine, with peers that may send anything. The input picks the calls,
 * the splits, the clock and the stores' answers. The core must not crash, must send only whole
 * frames, and must let go of everything once its peers have gone. */
#include "tests/fuzz/script.h"
#include "tests/sim/arena.h"
#include "tests/sim/model_shared.h"
#include "tests/sim/model_store.h"
#include "tests/sim/report.h"
#include "tests/sim/rig.h"

#define CONNECTIONS 2

struct client {
    struct rig rig;
    bool upstream_ready;
    bool at_end[SIDES];
    bool framed; /* it got through the handshake, so what it is sent is frames */
    bool write_failed;
};

struct session {
    struct reader script;
    uint64_t now_ms;
    struct store store;
    struct shared_server server;
    struct shared_store shared;
    struct rule rule;
    struct policy policy;
    struct engine *engine;
    struct client clients[CONNECTIONS];
};

static void draw_policy(struct session *session)
{
    static const char *const queues[] = {"work*"};
    unsigned choice = read_u8(&session->script);
    unsigned more = read_u8(&session->script);
    struct policy *policy = &session->policy;
    *policy = rig_default_policy(&session->rule);
    session->rule.mode = (enum mode)(choice % 4 % 3);
    session->rule.id.kind = (enum id_kind)(choice >> 2 & 3);
    session->rule.id.header = session->rule.id.kind == ID_HEADER ? "x-id" : NULL;
    session->rule.drop_republishes = choice & 16;
    session->rule.scope ^= more & 31;
    session->rule.window_ms = 10000;
    session->rule.ttl_header = "x-cache-ttl";
    policy->consume_queues = queues;
    policy->consume_queue_count = choice & 32 ? 0 : 1;
    policy->audit_exchange = choice & 64 ? "audit" : NULL;
    policy->limits.max_frame = 65536;
    policy->limits.max_body = 100;
    policy->limits.max_held_per_connection >>= more & 32 ? 16 : 0;
    policy->limits.max_held >>= more & 64 ? 16 : 0;
}

static void set_time(struct session *session, uint64_t now_ms)
{
    rig_end_turn(session->engine);
    session->now_ms = session->store.now_ms = session->server.now_ms = now_ms;
    engine_set_time(session->engine, now_ms);
}

static void open_client(struct session *session, struct client *client)
{
    unsigned choice = read_u8(&session->script);
    *client = (struct client){.upstream_ready = choice % 4 != 3, .framed = choice % 4 < 2};
    rig_open(&client->rig, session->engine);
    if (client->upstream_ready)
        rig_greet(&client->rig, (struct login_guard){choice & 4, choice & 8});
    if (!client->framed)
        return;
    rig_log_in(&client->rig, "PLAIN", (amqp_bytes_t){4, "\0u\0p"});
    rig_open_channel(&client->rig, choice & 16 ? 2 : 0);
}

static void check_framing(const struct client *client, enum side to)
{
    const struct bytes *out = &client->rig.out[to];
    if (!client->framed || client->write_failed || client->rig.stuck[to])
        return;
    for (size_t at = to == BROKER ? WIRE_PROTOCOL_HEADER_SIZE : 0; at < out->size;) {
        size_t size = wire_frame_size(out->data + at, out->size - at);
        REQUIRE(size > 0 && out->data[at + size - 1] == AMQP_FRAME_END, "a broken frame was sent");
        at += size;
    }
}

static void close_client(struct session *session, struct client *client)
{
    connection_wake(client->rig.connection);
    rig_end_turn(session->engine);
    check_framing(client, CLIENT);
    check_framing(client, BROKER);
    connection_free(client->rig.connection);
    rig_end_turn(session->engine);
}

static bool can_read(const struct client *client, enum side from)
{
    return !client->at_end[from] && (from == CLIENT || client->upstream_ready) &&
           !connection_finished(client->rig.connection, from) &&
           connection_wants_input(client->rig.connection, from);
}

static void feed(struct session *session, struct client *client, enum side from, bool split)
{
    struct bytes bytes = {0};
    script_frames(&session->script, &bytes);
    size_t cut = split ? read_u8(&session->script) % (bytes.size + 1) : 0;
    if (bytes.size == 0 || !can_read(client, from))
        return;
    rig_feed(&client->rig, from, bytes.data, cut);
    if (split)
        rig_end_turn(session->engine);
    if (can_read(client, from))
        rig_feed(&client->rig, from, bytes.data + cut, bytes.size - cut);
}

static void end_input(struct client *client, enum side from)
{
    if (client->at_end[from])
        return;
    client->at_end[from] = true;
    connection_input_ended(client->rig.connection, from);
}

static void socket_event(struct session *session, struct client *client, enum side side)
{
    struct rig *rig = &client->rig;
    unsigned choice = read_u8(&session->script);
    switch (choice % 8) {
    case 0:
        rig->stuck[side] = !rig->stuck[side];
        break;
    case 1:
        rig->piece_size = 1 + choice;
        break;
    case 2:
        end_input(client, side);
        break;
    case 3:
        client->write_failed = true;
        connection_output_failed(rig->connection, side);
        break;
    case 4:
        connection_shut_down(rig->connection);
        break;
    case 5:
        close_client(session, client);
        open_client(session, client);
        break;
    default:
        if (!client->upstream_ready && !client->at_end[BROKER] && rig->out[BROKER].size > 0) {
            client->upstream_ready = true;
            connection_upstream_ready(rig->connection,
                                      (struct login_guard){choice & 8, choice & 16});
        }
    }
    connection_wake(rig->connection);
}

static void answer_from_shared_store(struct session *session)
{
    struct shared_answer answer;
    if (model_shared_next_answer(&session->shared, &answer))
        engine_shared_answer(session->engine, &answer);
}

static void store_event(struct session *session)
{
    unsigned choice = read_u8(&session->script);
    switch (choice % 8) {
    case 0:
        model_shared_go_down(&session->shared);
        break;
    case 1:
        session->shared.down = false;
        break;
    case 2:
        model_store_forget_oldest(&session->store, 1 + choice / 8);
        break;
    case 3:
        draw_policy(session);
        engine_set_policy(session->engine, &session->policy);
        break;
    default:
        answer_from_shared_store(session);
    }
}

static void pass_time(struct session *session, uint64_t duration_ms)
{
    set_time(session, session->now_ms + duration_ms);
    for (unsigned i = 0; i < CONNECTIONS; i++)
        if (connection_deadline(session->clients[i].rig.connection) <= session->now_ms)
            connection_wake(session->clients[i].rig.connection);
}

static void step(struct session *session)
{
    unsigned choice = read_u8(&session->script);
    enum side side = choice & 8 ? BROKER : CLIENT;
    struct client *client = &session->clients[choice >> 4 & 1];
    uint64_t span = 0;
    switch (choice % 8) {
    case 5:
        socket_event(session, client, side);
        break;
    case 6:
        store_event(session);
        break;
    case 7:
        span = read_u8(&session->script);
        pass_time(session, span * span);
        break;
    default:
        feed(session, client, side, choice % 8 == 4);
    }
    if (choice & 32)
        rig_end_turn(session->engine);
}

static void check_that_it_finishes(struct session *session, struct client *client)
{
    struct connection *connection = client->rig.connection;
    client->rig.stuck[CLIENT] = client->rig.stuck[BROKER] = false;
    end_input(client, CLIENT);
    end_input(client, BROKER);
    connection_wake(connection);
    pass_time(session, 60000);
    rig_end_turn(session->engine);
    REQUIRE(connection_finished(connection, CLIENT) && connection_finished(connection, BROKER),
            "a connection outlives both of its peers");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    arena_reset();
    struct session session = {.script = reader_of((struct text){data, size})};
    session.shared.server = &session.server;
    draw_policy(&session);
    struct shared_store *shared = read_u8(&session.script) & 1 ? &session.shared : NULL;
    session.engine = engine_new(&session.policy, &session.store, shared, (struct engine_hooks){0});
    set_time(&session, 1000);
    for (unsigned i = 0; i < CONNECTIONS; i++)
        open_client(&session, &session.clients[i]);

    while (session.script.left > 0)
        step(&session);

    for (unsigned i = 0; i < CONNECTIONS; i++)
        check_that_it_finishes(&session, &session.clients[i]);
    for (unsigned i = 0; i < CONNECTIONS; i++)
        close_client(&session, &session.clients[i]);
    while (session.shared.oldest)
        answer_from_shared_store(&session);
    rig_end_turn(session.engine);
    const struct tally *tally = engine_tally(session.engine);
    REQUIRE(tally->claims_now == 0 && session.shared.claims_held == 0, "a claim was never ended");
    REQUIRE(tally->held_bytes_now == 0, "held bytes outlived their connection");
    REQUIRE(tally->connections_now == 0 && tally->blocked_now == 0,
            "a connection is still counted");
    engine_free(session.engine);
    return 0;
}
