/* The input is one frame's payload. Every decoder reads it, and what rabbitmq-c can decode safely
 * must come out the same. */
#include "proxy/amqp/methods.h"
#include "proxy/amqp/properties.h"
#include "proxy/amqp/sasl.h"
#include "proxy/amqp/table.h"

#include <assert.h>
#include <stdlib.h>

static struct text whole;

static void assert_inside(struct text part)
{
    assert(part.size == 0 ||
           (part.bytes >= whole.bytes && part.bytes + part.size <= whole.bytes + whole.size));
}

static void assert_same(struct text ours, amqp_bytes_t theirs)
{
    assert(text_equal(ours, (struct text){theirs.bytes, theirs.len}));
}

static void walk_table(struct text table)
{
    struct reader reader = reader_of(table);
    for (struct field field; table_next(&reader, &field);) {
        assert_inside(field.name);
        assert_inside(field.value);
        char digits[FIELD_DIGITS];
        struct text text = field_text(&field, digits);
        uint64_t number = 0;
        if (field_number(&field, &number))
            assert(text.size > 0 && (number == 0 || field_is_true(&field)));
        assert(field_check(&field) == TABLE_OK || field_is_nested(&field));
    }
    assert_inside(table_find(table, "CC").value);
}

static void check_edited_copy(const struct frame *frame, const struct properties *original,
                              bool detached)
{
    struct header_edit edit = {2, "x-added", text_of("value"), detached};
    uint8_t *bytes = malloc(edited_header_size(frame, &edit));
    size_t size = edit_header(frame, &edit, bytes).size;
    struct frame copy;
    struct properties copied;
    assert(frame_parse(bytes, size, size, &copy) == FRAME_WHOLE && copy.size == size);
    assert(decode_properties(&copy, &copied) && copied.body_size == original->body_size);
    assert(text_equal(copied.message_id, original->message_id));
    assert(text_equal(copied.correlation_id, original->correlation_id));
    assert(text_equal(table_find(copied.headers, edit.name).value, edit.value));
    free(bytes);
}

static void check_header(const struct frame *frame)
{
    struct properties properties;
    if (!decode_properties(frame, &properties))
        return;
    assert(header_body_size(frame) == properties.body_size);
    assert_inside(properties.message_id);
    assert_inside(properties.correlation_id);
    walk_table(properties.headers);
    check_edited_copy(frame, &properties, false);
    check_edited_copy(frame, &properties, true);
}

/* These methods hold no table, so rabbitmq-c's decoder is safe on them. NULL if it refuses. */
static void *decode_with_library(const struct frame *frame, amqp_pool_t *pool)
{
    struct reader arguments = frame_arguments(frame);
    void *fields = NULL;
    amqp_bytes_t encoded = {arguments.left, (void *)arguments.next};
    return amqp_decode_method(frame_method(frame), pool, encoded, &fields) == 0 ? fields : NULL;
}

static void check_envelope(const struct frame *frame, amqp_pool_t *pool)
{
    struct envelope envelope;
    bool decoded = decode_envelope(frame, &envelope);
    if (!decode_with_library(frame, pool))
        return;
    assert(decoded);
    struct text exchange = route_exchange(envelope.route);
    struct text routing_key = route_routing_key(envelope.route);
    if (envelope.method == AMQP_BASIC_PUBLISH_METHOD) {
        envelope_set_mandatory(&envelope, frame->bytes);
        const amqp_basic_publish_t *publish = decode_with_library(frame, pool);
        assert(publish->mandatory);
        assert_same(exchange, publish->exchange);
        assert_same(routing_key, publish->routing_key);
    } else if (envelope.method == AMQP_BASIC_DELIVER_METHOD) {
        envelope_set_delivery_tag(&envelope, frame->bytes, ~envelope.delivery_tag);
        const amqp_basic_deliver_t *deliver = decode_with_library(frame, pool);
        assert(deliver->delivery_tag == ~envelope.delivery_tag);
        assert_same(envelope.consumer_tag, deliver->consumer_tag);
        assert_same(exchange, deliver->exchange);
        assert_same(routing_key, deliver->routing_key);
    }
}

static void check_settlement(const struct frame *frame)
{
    struct settlement first;
    if (!decode_settlement(frame, &first))
        return;
    struct frame_space space;
    struct text encoded = encode_settlement(&space, 1, first);
    struct frame copy;
    struct settlement second;
    assert(frame_parse(space.bytes, encoded.size, encoded.size, &copy) == FRAME_WHOLE);
    assert(decode_settlement(&copy, &second));
    assert(first.method == second.method && first.tag == second.tag);
    assert(first.multiple == second.multiple);
    assert(first.requeue == second.requeue || first.method == AMQP_BASIC_ACK_METHOD);
}

static void check_other_methods(const struct frame *frame)
{
    struct subscription subscription;
    if (decode_subscription(frame, &subscription))
        assert_inside(subscription.consumer_tag);
    struct exchange_declaration declaration;
    if (decode_exchange_declare(frame, &declaration))
        walk_table(declaration.arguments);
    struct text first;
    struct text second;
    if (decode_exchange_bind(frame, &first, &second))
        assert_inside(second);
    if (decode_start_ok(frame, &first, &second))
        assert_inside(sasl_login(first, second).user);
    if (decode_leading_name(frame, &first))
        assert_inside(first);
    struct tuning tuning;
    assert(decode_tuning(frame, &tuning) == (frame_payload(frame).size >= METHOD_ID_SIZE + 8));
    assert_inside(close_reply_text(frame));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *bytes = malloc(size + FRAME_OVERHEAD);
    memcpy(bytes + FRAME_PREFIX_SIZE, data, size);
    whole = frame_seal(bytes, AMQP_FRAME_METHOD, 1, size);
    struct frame frame;
    assert(frame_parse(bytes, whole.size, size, &frame) == FRAME_WHOLE);

    struct frames frames = {bytes + FRAME_PREFIX_SIZE, size, 1000};
    for (struct frame inner; frames_next(&frames, &inner);)
        assert_inside(frame_text(&inner));
    walk_table(frame_payload(&frame));
    assert_inside(sasl_init_login(frame_payload(&frame)).user);
    check_header(&frame);
    check_other_methods(&frame);

    amqp_method_number_t method = frame_method(&frame);
    amqp_pool_t pool;
    init_amqp_pool(&pool, 1024);
    if (method_has_content(method))
        check_envelope(&frame, &pool);
    if (method == AMQP_BASIC_ACK_METHOD || method == AMQP_BASIC_NACK_METHOD ||
        method == AMQP_BASIC_REJECT_METHOD)
        check_settlement(&frame);
    empty_amqp_pool(&pool);
    free(bytes);
    return 0;
}
