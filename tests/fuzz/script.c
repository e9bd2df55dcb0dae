#include "tests/fuzz/script.h"

#include "tests/sim/report.h"

static amqp_bytes_t draw_name(unsigned choice)
{
    static const char *const names[] = {"work", "", "amq.headers", "amq.rabbitmq.reply-to"};
    return amqp_cstring_bytes(names[choice % COUNT(names)]);
}

static amqp_bytes_t draw_bytes(struct reader *script)
{
    struct text text = read_short_string(script);
    return (amqp_bytes_t){text.size, (void *)text.bytes};
}

/* Methods whose arguments the proxy needs no more of than zeros. */
static void put_bare_method(struct reader *script, struct bytes *out, uint16_t channel)
{
    static const amqp_method_number_t methods[] = {
        AMQP_CHANNEL_OPEN_METHOD,       AMQP_CHANNEL_OPEN_OK_METHOD,
        AMQP_CHANNEL_CLOSE_METHOD,      AMQP_CHANNEL_CLOSE_OK_METHOD,
        AMQP_CONFIRM_SELECT_METHOD,     AMQP_CONFIRM_SELECT_OK_METHOD,
        AMQP_TX_SELECT_METHOD,          AMQP_TX_SELECT_OK_METHOD,
        AMQP_TX_COMMIT_METHOD,          AMQP_TX_COMMIT_OK_METHOD,
        AMQP_TX_ROLLBACK_METHOD,        AMQP_TX_ROLLBACK_OK_METHOD,
        AMQP_BASIC_RECOVER_METHOD,      AMQP_BASIC_RECOVER_OK_METHOD,
        AMQP_BASIC_GET_EMPTY_METHOD,    AMQP_BASIC_RECOVER_ASYNC_METHOD,
        AMQP_CONNECTION_CLOSE_METHOD,   AMQP_CONNECTION_CLOSE_OK_METHOD,
        AMQP_CONNECTION_BLOCKED_METHOD, AMQP_CONNECTION_UNBLOCKED_METHOD,
        AMQP_CONNECTION_SECURE_METHOD,  AMQP_CONNECTION_SECURE_OK_METHOD,
        AMQP_CONNECTION_TUNE_OK_METHOD, AMQP_CONNECTION_OPEN_OK_METHOD,
    };
    amqp_method_number_t method = methods[read_u8(script) % COUNT(methods)];
    amqp_connection_start_t zeros = {0}; /* larger than any of them */
    wire_put_method(out, method >> 16 == AMQP_CONNECTION_CLASS ? 0 : channel, method, &zeros);
}

static void put_method(struct reader *script, struct bytes *out, uint16_t channel)
{
    unsigned kind = read_u8(script);
    unsigned choice = read_u8(script);
    uint64_t tag = choice >> 2 == 63 ? UINT64_MAX : choice >> 2 & 7;
    int first = (choice & 1) != 0;
    int second = (choice & 2) != 0;
    amqp_bytes_t name = draw_name(choice >> 2);
    amqp_bytes_t other = draw_name(choice >> 4);
    const struct {
        amqp_method_number_t id;
        void *fields;
    } methods[] = {
        {AMQP_BASIC_ACK_METHOD, &(amqp_basic_ack_t){tag, first}},
        {AMQP_BASIC_NACK_METHOD, &(amqp_basic_nack_t){tag, first, second}},
        {AMQP_BASIC_REJECT_METHOD, &(amqp_basic_reject_t){tag, first}},
        {AMQP_BASIC_CONSUME_METHOD,
         &(amqp_basic_consume_t){
             .queue = name, .consumer_tag = other, .no_ack = first, .nowait = second}},
        {AMQP_BASIC_CONSUME_OK_METHOD, &(amqp_basic_consume_ok_t){name}},
        {AMQP_BASIC_CANCEL_METHOD, &(amqp_basic_cancel_t){name, first}},
        {AMQP_BASIC_CANCEL_OK_METHOD, &(amqp_basic_cancel_ok_t){name}},
        {AMQP_BASIC_GET_METHOD, &(amqp_basic_get_t){0, name, first}},
        {AMQP_QUEUE_DECLARE_OK_METHOD, &(amqp_queue_declare_ok_t){name, 0, 0}},
        {AMQP_CONFIRM_SELECT_METHOD, &(amqp_confirm_select_t){first}},
        {AMQP_EXCHANGE_DECLARE_METHOD,
         &(amqp_exchange_declare_t){.exchange = name, .type = amqp_cstring_bytes("headers")}},
        {AMQP_EXCHANGE_BIND_METHOD, &(amqp_exchange_bind_t){.destination = name, .source = other}},
    };
    wire_put_method(out, channel, methods[kind % COUNT(methods)].id,
                    methods[kind % COUNT(methods)].fields);
}

static void put_envelope(struct reader *script, struct bytes *out, uint16_t channel)
{
    unsigned choice = read_u8(script);
    amqp_bytes_t exchange = draw_name(choice >> 2);
    amqp_bytes_t key = draw_name(choice >> 4);
    unsigned more = read_u8(script);
    if (choice % 4 == 0)
        wire_put_method(out, channel, AMQP_BASIC_PUBLISH_METHOD,
                        &(amqp_basic_publish_t){0, exchange, key, more % 2 != 0, 0});
    else if (choice % 4 == 1)
        wire_put_method(out, channel, AMQP_BASIC_DELIVER_METHOD,
                        &(amqp_basic_deliver_t){draw_name(choice >> 6), more, 0, exchange, key});
    else if (choice % 4 == 2)
        wire_put_method(out, channel, AMQP_BASIC_GET_OK_METHOD,
                        &(amqp_basic_get_ok_t){more, 0, exchange, key, 0});
    else
        wire_put_method(out, channel, AMQP_BASIC_RETURN_METHOD,
                        &(amqp_basic_return_t){AMQP_NO_ROUTE, {0}, exchange, key});
}

/* Returns the size of the body. */
static size_t put_header(struct reader *script, struct bytes *out, uint16_t channel)
{
    static const char *const names[] = {
        "x-id", "CC", "BCC", "x-delay", "x-cache-ttl", "x-dedup-bypass", "x-stream-offset"};
    static const size_t body_sizes[] = {0, 1, 30, 3000};
    unsigned choice = read_u8(script);
    unsigned present = choice & 0x80 ? read_u8(script) : 0;
    amqp_table_entry_t entries[COUNT(names)];
    amqp_basic_properties_t properties = {
        ._flags = AMQP_BASIC_MESSAGE_ID_FLAG | AMQP_BASIC_CORRELATION_ID_FLAG |
                  (present ? AMQP_BASIC_HEADERS_FLAG : 0),
        .headers.entries = entries,
        .correlation_id = draw_name(choice >> 4),
        .message_id = draw_name(choice >> 2),
    };
    for (unsigned i = 0; i < COUNT(names); i++)
        if (present & 1U << i)
            entries[properties.headers.num_entries++] = (amqp_table_entry_t){
                amqp_cstring_bytes(names[i]), {AMQP_FIELD_KIND_U8, {.u8 = read_u8(script)}}};
    size_t body_size = body_sizes[choice % COUNT(body_sizes)];
    wire_put_frame(out, AMQP_FRAME_HEADER, channel, wire_header(&properties, body_size));
    return body_size;
}

static void put_message(struct reader *script, struct bytes *out, uint16_t channel)
{
    static uint8_t body[3000];
    put_envelope(script, out, channel);
    size_t size = put_header(script, out, channel);
    if (size > 1)
        wire_put_frame(out, AMQP_FRAME_BODY, channel, (amqp_bytes_t){size - 1, body});
    if (size > 0)
        wire_put_frame(out, AMQP_FRAME_BODY, channel, (amqp_bytes_t){1, body});
}

static void put_raw_frame(struct reader *script, struct bytes *out, uint16_t channel)
{
    static const uint8_t types[] = {AMQP_FRAME_METHOD, AMQP_FRAME_HEADER, AMQP_FRAME_BODY,
                                    AMQP_FRAME_HEARTBEAT};
    uint8_t type = types[read_u8(script) % COUNT(types)];
    wire_put_frame(out, type, channel, draw_bytes(script));
}

static void put_raw_bytes(struct reader *script, struct bytes *out, uint16_t channel)
{
    (void)channel;
    amqp_bytes_t bytes = draw_bytes(script);
    wire_put(out, bytes.bytes, bytes.len);
}

static void put_lone_header(struct reader *script, struct bytes *out, uint16_t channel)
{
    put_header(script, out, channel);
}

void script_frames(struct reader *script, struct bytes *out)
{
    static void (*const writers[])(struct reader *, struct bytes *, uint16_t) = {
        put_message,     put_method,    put_bare_method, put_envelope,
        put_lone_header, put_raw_frame, put_raw_bytes,   put_message};
    static const uint16_t channels[] = {1, 1, 1, 1, 2, 3, 0, UINT16_MAX};
    unsigned choice = read_u8(script);
    writers[choice % COUNT(writers)](script, out, channels[choice >> 3 & 7]);
    if (choice >> 6 != 3 || out->size == 0)
        return;
    size_t position = read_u8(script) % out->size;
    out->data[position] = read_u8(script);
}
