/* What the simulator's well-behaved peers never do, and what depends on exact times. */
#include "tests/sim/model_store.h"
#include "tests/sim/rig.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define BYTES(literal) ((amqp_bytes_t){sizeof(literal) - 1, (literal)})
#define HEARTBEAT_S 10

struct fixture {
    struct rule rule;
    struct policy policy;
    struct store store;
    struct engine *engine;
    struct rig rig;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof *fixture);
    fixture->policy = rig_default_policy(&fixture->rule);
    fixture->engine = engine_new(&fixture->policy, &fixture->store, NULL, (struct engine_hooks){0});
    rig_open(&fixture->rig, fixture->engine);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    connection_free(fixture->rig.connection);
    engine_free(fixture->engine);
    free(fixture);
    return 0;
}

static void reconnect(struct rig *rig)
{
    connection_free(rig->connection);
    rig_open(rig, rig->engine);
}

static void shake_hands(struct rig *rig, uint16_t heartbeat_s)
{
    rig_greet(rig, (struct login_guard){0});
    rig_log_in(rig, "PLAIN", BYTES("\0app\0secret"));
    rig_open_channel(rig, heartbeat_s);
    rig->out[CLIENT].size = rig->out[BROKER].size = 0;
}

static void feed(struct rig *rig, enum side from, amqp_bytes_t bytes)
{
    rig_feed(rig, from, bytes.bytes, bytes.len);
    rig_end_turn(rig->engine);
}

static void feed_frame(struct rig *rig, enum side from, uint8_t type, amqp_bytes_t payload)
{
    struct bytes frame = {0};
    wire_put_frame(&frame, type, type == AMQP_FRAME_HEARTBEAT ? 0 : 1, payload);
    feed(rig, from, (amqp_bytes_t){frame.size, frame.data});
}

static void begin_publish(struct rig *rig, const char *exchange)
{
    rig_feed_method(rig, CLIENT, 1, AMQP_BASIC_PUBLISH_METHOD,
                    &(amqp_basic_publish_t){.exchange = amqp_cstring_bytes(exchange)});
}

/* Always with the same id. */
static void publish(struct rig *rig, const char *exchange, uint8_t header_value)
{
    amqp_table_entry_t header = {BYTES("kind"), {AMQP_FIELD_KIND_U8, {.u8 = header_value}}};
    amqp_basic_properties_t properties = {
        ._flags = AMQP_BASIC_MESSAGE_ID_FLAG | AMQP_BASIC_HEADERS_FLAG,
        .headers = {1, &header},
        .message_id = BYTES("id"),
    };
    begin_publish(rig, exchange);
    feed_frame(rig, CLIENT, AMQP_FRAME_HEADER, wire_header(&properties, 0));
}

static void publish_first_copy(struct rig *rig, const char *exchange)
{
    rig_feed_method(rig, CLIENT, 1, AMQP_CONFIRM_SELECT_METHOD, &(amqp_confirm_select_t){1});
    publish(rig, exchange, 0);
    rig_feed_method(rig, BROKER, 1, AMQP_BASIC_ACK_METHOD, &(amqp_basic_ack_t){1, 0});
    rig->out[CLIENT].size = rig->out[BROKER].size = 0;
}

static void pass_time_to(struct fixture *fixture, uint64_t now_ms)
{
    fixture->store.now_ms = now_ms;
    engine_set_time(fixture->engine, now_ms);
    if (connection_deadline(fixture->rig.connection) <= now_ms)
        connection_wake(fixture->rig.connection);
    rig_end_turn(fixture->engine);
}

static unsigned count_frames(const struct bytes *out, uint8_t type)
{
    unsigned count = 0;
    for (size_t at = 0; at < out->size; at += wire_frame_size(out->data + at, out->size - at))
        count += wire_read(out->data + at).type == type;
    return count;
}

static void assert_closed_with(const struct rig *rig, unsigned code, enum fault fault)
{
    const struct bytes *out = &rig->out[CLIENT];
    struct wire_frame last = {0};
    for (size_t at = 0; at < out->size; at += wire_frame_size(out->data + at, out->size - at))
        last = wire_read(out->data + at);
    const amqp_connection_close_t *close = last.fields;
    assert_int_equal(last.method == AMQP_CONNECTION_CLOSE_METHOD ? close->reply_code : 0, code);
    assert_true(engine_tally(rig->engine)->faults[fault] > 0);
}

static void dropping_does_not_starve_the_brokers_heartbeat(void **state)
{
    struct fixture *fixture = *state;
    struct rig *rig = &fixture->rig;
    shake_hands(rig, HEARTBEAT_S);
    publish_first_copy(rig, "");
    for (unsigned second = 1; second <= 5 * HEARTBEAT_S; second++) {
        pass_time_to(fixture, 1000 * second);
        feed_frame(rig, BROKER, AMQP_FRAME_HEARTBEAT, amqp_empty_bytes);
        publish(rig, "", 0);
        assert_in_range(count_frames(&rig->out[BROKER], AMQP_FRAME_HEARTBEAT),
                        second / (HEARTBEAT_S / 2), second / 2);
    }
    assert_int_equal(count_frames(&rig->out[BROKER], AMQP_FRAME_METHOD), 0);
}

static void swallowing_does_not_starve_the_clients_heartbeat(void **state)
{
    struct fixture *fixture = *state;
    struct rig *rig = &fixture->rig;
    shake_hands(rig, HEARTBEAT_S);
    for (unsigned second = 1; second <= 5 * HEARTBEAT_S; second++) {
        pass_time_to(fixture, 1000 * second);
        publish(rig, (char[]){(char)('A' + second), 0}, 0);
        rig_feed_method(rig, BROKER, 1, AMQP_BASIC_ACK_METHOD, &(amqp_basic_ack_t){second, 0});
    }
    assert_in_range(count_frames(&rig->out[CLIENT], AMQP_FRAME_HEARTBEAT), 10, 25);
    assert_int_equal(count_frames(&rig->out[CLIENT], AMQP_FRAME_METHOD), 0);
}

static void a_silent_peer_gets_no_heartbeats_made_up_for_it(void **state)
{
    struct fixture *fixture = *state;
    struct rig *rig = &fixture->rig;
    shake_hands(rig, HEARTBEAT_S);
    publish_first_copy(rig, "");
    for (unsigned second = 1; second <= 5 * HEARTBEAT_S; second++)
        pass_time_to(fixture, 1000 * second);
    assert_int_equal(rig->out[BROKER].size + rig->out[CLIENT].size, 0);
}

static void the_guard_refuses_only_logins_that_borrow_the_proxys_standing(void **state)
{
    struct rig *rig = &((struct fixture *)*state)->rig;
    const struct {
        const char *mechanism;
        amqp_bytes_t response;
        struct login_guard guard;
        bool refused;
    } cases[] = {
        {"PLAIN", BYTES("\0guest\0guest"), {.refuse_guest = true}, true},
        {"PLAIN", BYTES("app\0guest\0guest"), {.refuse_guest = true}, true},
        {"AMQPLAIN", BYTES("\5LOGINS\0\0\0\5guest"), {.refuse_guest = true}, true},
        {"ANONYMOUS", BYTES(""), {.refuse_guest = true}, true},
        {"EXTERNAL", BYTES(""), {.refuse_external = true}, true},
        {"PLAIN", BYTES("\0guest\0guest"), {.refuse_external = true}, false},
        {"PLAIN", BYTES("\0guests\0guest"), {true, true}, false},
        {"EXTERNAL", BYTES(""), {.refuse_guest = true}, false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        reconnect(rig);
        rig_greet(rig, cases[i].guard);
        rig_log_in(rig, cases[i].mechanism, cases[i].response);
        const struct bytes *out = &rig->out[BROKER];
        const char *mechanism = cases[i].mechanism;
        assert_int_equal(!memmem(out->data, out->size, mechanism, strlen(mechanism)),
                         cases[i].refused);
        if (cases[i].refused)
            assert_closed_with(rig, AMQP_ACCESS_REFUSED, FAULT_LOGIN_REFUSED);
    }
}

/* The guard is known only once the broker has answered, and a client need not wait for that. */
static void a_login_sent_with_the_protocol_header_is_guarded_too(void **state)
{
    struct rig *rig = &((struct fixture *)*state)->rig;
    struct bytes login_0_9_1 = {0};
    wire_put(&login_0_9_1, WIRE_PROTOCOL_HEADER, WIRE_PROTOCOL_HEADER_SIZE);
    wire_put_method(&login_0_9_1, 0, AMQP_CONNECTION_START_OK_METHOD,
                    &(amqp_connection_start_ok_t){.mechanism = BYTES("PLAIN"),
                                                  .response = BYTES("\0guest\0p")});
    const amqp_bytes_t openings[] = {
        {login_0_9_1.size, login_0_9_1.data},
        BYTES("AMQP\3\1\0\0\0\0\0\x1f\2\1\0\0\0\x53\x41\xc0\x12\2\xa3\5PLAIN\xa0\10\0guest\0p"),
    };
    for (size_t i = 0; i < sizeof openings / sizeof *openings; i++) {
        reconnect(rig);
        feed(rig, CLIENT, openings[i]);
        connection_upstream_ready(rig->connection, (struct login_guard){.refuse_guest = true});
        rig_end_turn(rig->engine);
        assert_in_range(rig->out[BROKER].size, 0, WIRE_PROTOCOL_HEADER_SIZE);
        assert_int_equal(engine_tally(rig->engine)->faults[FAULT_LOGIN_REFUSED], i + 1);
    }
}

static void amqp_1_0_passes_through_with_no_time_limit(void **state)
{
    struct fixture *fixture = *state;
    struct rig *rig = &fixture->rig;
    feed(rig, CLIENT, BYTES("AMQP\3\1\0\0"));
    connection_upstream_ready(rig->connection, (struct login_guard){0});
    feed(rig, BROKER, BYTES("AMQP\3\1\0\0"));
    feed(rig, CLIENT, BYTES("anything"));
    pass_time_to(fixture, 3600000);
    feed(rig, BROKER, BYTES("at all"));
    assert_true(wire_equal((amqp_bytes_t){rig->out[BROKER].size, rig->out[BROKER].data},
                           BYTES("AMQP\3\1\0\0anything")));
    assert_true(wire_equal((amqp_bytes_t){rig->out[CLIENT].size, rig->out[CLIENT].data},
                           BYTES("AMQP\3\1\0\0at all")));
    assert_int_equal(engine_tally(rig->engine)->passed_through, 1);
}

static void a_slow_handshake_is_cut_off(void **state)
{
    struct fixture *fixture = *state;
    uint64_t limit_ms = fixture->policy.limits.handshake_timeout_ms;
    rig_greet(&fixture->rig, (struct login_guard){0});
    pass_time_to(fixture, limit_ms - 1);
    assert_int_equal(engine_tally(fixture->engine)->faults[FAULT_HANDSHAKE_TIMEOUT], 0);
    pass_time_to(fixture, limit_ms);
    assert_int_equal(engine_tally(fixture->engine)->faults[FAULT_HANDSHAKE_TIMEOUT], 1);
}

static void a_bad_frame_closes_the_connection_and_is_not_forwarded(void **state)
{
    struct rig *rig = &((struct fixture *)*state)->rig;
    const struct {
        amqp_bytes_t bytes;
        unsigned code;
        enum fault fault;
    } cases[] = {
        {BYTES("\3\0\1\x7f\0\0\0"), AMQP_FRAME_ERROR, FAULT_FRAME_TOO_LARGE},
        {BYTES("\7\0\1\0\0\0\0\xce"), AMQP_FRAME_ERROR, FAULT_MALFORMED},
        {BYTES("\10\0\0\0\0\0\0\0"), AMQP_FRAME_ERROR, FAULT_MALFORMED},
        {BYTES("\3\0\1\0\0\0\1x\xce"), AMQP_UNEXPECTED_FRAME, FAULT_MALFORMED},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        reconnect(rig);
        shake_hands(rig, 0);
        feed(rig, CLIENT, cases[i].bytes);
        assert_closed_with(rig, cases[i].code, cases[i].fault);
        assert_int_equal(rig->out[BROKER].size, 0);
    }
}

static void headers_count_for_an_exchange_declared_as_headers(void **state)
{
    struct rig *rig = &((struct fixture *)*state)->rig;
    shake_hands(rig, 0);
    rig_feed_method(rig, CLIENT, 1, AMQP_EXCHANGE_DECLARE_METHOD,
                    &(amqp_exchange_declare_t){
                        .exchange = BYTES("sorter"), .type = BYTES("headers"), .nowait = 1});
    publish_first_copy(rig, "sorter");
    publish(rig, "sorter", 0);
    assert_int_equal(count_frames(&rig->out[BROKER], AMQP_FRAME_HEADER), 0);
    publish(rig, "sorter", 1);
    assert_int_equal(count_frames(&rig->out[BROKER], AMQP_FRAME_HEADER), 1);
}

static void a_waiting_copy_goes_after_five_unblocked_seconds(void **state)
{
    struct fixture *fixture = *state;
    struct rig *rig = &fixture->rig;
    shake_hands(rig, 0);
    publish(rig, "", 0);
    publish(rig, "", 0);
    pass_time_to(fixture, 1000);
    rig_feed_method(rig, BROKER, 0, AMQP_CONNECTION_BLOCKED_METHOD,
                    &(amqp_connection_blocked_t){{0}});
    pass_time_to(fixture, 61000);
    rig_feed_method(rig, BROKER, 0, AMQP_CONNECTION_UNBLOCKED_METHOD,
                    &(amqp_connection_unblocked_t){0});
    pass_time_to(fixture, 64999);
    assert_int_equal(count_frames(&rig->out[BROKER], AMQP_FRAME_HEADER), 1);
    pass_time_to(fixture, 66000);
    assert_int_equal(count_frames(&rig->out[BROKER], AMQP_FRAME_HEADER), 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(dropping_does_not_starve_the_brokers_heartbeat),
        TEST(swallowing_does_not_starve_the_clients_heartbeat),
        TEST(a_silent_peer_gets_no_heartbeats_made_up_for_it),
        TEST(the_guard_refuses_only_logins_that_borrow_the_proxys_standing),
        TEST(a_login_sent_with_the_protocol_header_is_guarded_too),
        TEST(amqp_1_0_passes_through_with_no_time_limit),
        TEST(a_slow_handshake_is_cut_off),
        TEST(a_bad_frame_closes_the_connection_and_is_not_forwarded),
        TEST(headers_count_for_an_exchange_declared_as_headers),
        TEST(a_waiting_copy_goes_after_five_unblocked_seconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
