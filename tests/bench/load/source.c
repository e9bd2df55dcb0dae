#include "tests/bench/load/source.h"

#include <inttypes.h>
#include <stdio.h>

/* Marks in the template, each overwritten with as many hexadecimal digits. */
#define ID_MARK "IIIIIIIIIIIIIIII"
#define EXCHANGE_MARK "XXXX"
#define ROUTING_KEY_MARK "KKKK"

enum {
    ID_DIGITS = sizeof ID_MARK - 1,
    ROUTE_DIGITS = sizeof EXCHANGE_MARK - 1,
    MAX_HEADERS = 100,
    CONTENT_HEADER_SIZE = 12,
    DELIVERY_TAG_AT = FRAME_HEADER_SIZE + METHOD_ID_SIZE + 1 + sizeof CONSUMER_TAG - 1
};

static void add_method(struct link *link, const struct options *options,
                       amqp_method_number_t method)
{
    amqp_bytes_t exchange = amqp_cstring_bytes(options->exchanges ? "events-" EXCHANGE_MARK : "");
    amqp_bytes_t key =
        amqp_cstring_bytes(options->routing_keys ? "order." ROUTING_KEY_MARK : options->queue);
    amqp_basic_publish_t publish = {.exchange = exchange, .routing_key = key};
    amqp_basic_deliver_t deliver = {
        .consumer_tag = amqp_cstring_bytes(CONSUMER_TAG), .exchange = exchange, .routing_key = key};
    link_add_method(link, 0, method,
                    method == AMQP_BASIC_PUBLISH_METHOD ? (void *)&publish : (void *)&deliver);
}

static amqp_table_entry_t text_header(const char *name, const char *value)
{
    return (amqp_table_entry_t){
        amqp_cstring_bytes(name),
        {.kind = AMQP_FIELD_KIND_UTF8, .value.bytes = amqp_cstring_bytes(value)}};
}

static void add_header(struct link *link, const struct options *options)
{
    char id[256];
    memset(id, '0', sizeof id);
    memcpy(id + options->id_length - ID_DIGITS, ID_MARK, sizeof ID_MARK);

    char names[MAX_HEADERS][32];
    amqp_table_entry_t headers[MAX_HEADERS + 1];
    int count = 0;
    for (; count < (int)options->headers; count++) {
        snprintf(names[count], sizeof names[count], "x-attribute-%d", count);
        headers[count] = text_header(names[count], "a value of some length");
    }
    if (options->id_header)
        headers[count++] = text_header(options->id_header, id);

    amqp_basic_properties_t properties = {
        ._flags = (count ? AMQP_BASIC_HEADERS_FLAG : 0) |
                  (options->id_header ? 0 : AMQP_BASIC_MESSAGE_ID_FLAG),
        .headers = {count, headers},
        .message_id = amqp_cstring_bytes(id),
    };
    uint8_t encoded[8192];
    int size = amqp_encode_properties(AMQP_BASIC_CLASS, &properties,
                                      (amqp_bytes_t){sizeof encoded, encoded});
    if (size < 0)
        errx(1, "cannot encode the properties");
    uint8_t *payload =
        link_add_frame(link, AMQP_FRAME_HEADER, 0, CONTENT_HEADER_SIZE + (size_t)size);
    put_number(payload, 2, AMQP_BASIC_CLASS);
    put_number(payload + 2, 2, 0);
    put_number(payload + 4, 8, options->size);
    memcpy(payload + CONTENT_HEADER_SIZE, encoded, (size_t)size);
}

/* 0 if the template has no such mark. */
static size_t find_mark(const struct buffer *head, const char *mark)
{
    const uint8_t *found = memmem(head->bytes, head->end, mark, strlen(mark));
    return found ? (size_t)(found - head->bytes) : 0;
}

void source_open(struct source *source, const struct options *options, amqp_method_number_t method)
{
    if (options->size < 8 || options->id_length < ID_DIGITS || options->id_length > 255 ||
        options->headers > MAX_HEADERS)
        errx(2, "--size starts at 8, --id-length is 16 to 255, and --headers ends at 100");
    struct link scratch = {0};
    add_method(&scratch, options, method);
    size_t header_at = scratch.output.end;
    add_header(&scratch, options);
    *source = (struct source){
        .options = options,
        .start_ns = now_ns(),
        .head = scratch.output,
        .header_at = header_at,
        .id_at = find_mark(&scratch.output, ID_MARK),
        .exchange_at = find_mark(&scratch.output, EXCHANGE_MARK),
        .routing_key_at = find_mark(&scratch.output, ROUTING_KEY_MARK),
    };
}

void source_close(struct source *source)
{
    free(source->head.bytes);
}

void source_start_clock(struct source *source)
{
    source->start_ns = now_ns();
}

bool source_is_running(const struct source *source)
{
    return now_ns() - source->start_ns < source->options->duration_ms * 1000000 ||
           source->sent < source->options->repeat_every;
}

uint64_t source_next(struct source *source)
{
    const struct options *options = source->options;
    source->sent++;
    if (!options->repeat_every || source->sent % options->repeat_every != 0)
        return options->first + source->unique++;
    source->random = source->random * 6364136223846793005U + 1442695040888963407U;
    uint64_t reach = options->reach < source->unique ? options->reach : source->unique;
    return options->first + source->unique - 1 - (source->random >> 32) % reach;
}

static void put_hex(uint8_t *at, size_t digits, uint64_t value)
{
    for (; digits > 0; value >>= 4)
        at[--digits] = (uint8_t) "0123456789abcdef"[value & 15];
}

void source_write(const struct source *source, struct link *link, uint16_t channel, uint64_t number,
                  uint64_t delivery_tag)
{
    const struct options *options = source->options;
    uint8_t *head = link_extend(link, source->head.end);
    memcpy(head, source->head.bytes, source->head.end);
    put_number(head + 1, 2, channel);
    put_number(head + source->header_at + 1, 2, channel);
    put_hex(head + source->id_at, ID_DIGITS, number);
    if (options->exchanges)
        put_hex(head + source->exchange_at, ROUTE_DIGITS, number % options->exchanges);
    if (options->routing_keys)
        put_hex(head + source->routing_key_at, ROUTE_DIGITS, number % options->routing_keys);
    if (delivery_tag)
        put_number(head + DELIVERY_TAG_AT, 8, delivery_tag);

    for (size_t left = options->size; left > 0;) {
        size_t size = left < FRAME_MAX - FRAME_OVERHEAD ? left : FRAME_MAX - FRAME_OVERHEAD;
        uint8_t *body = link_add_frame(link, AMQP_FRAME_BODY, channel, size);
        memset(body, '.', size);
        if (left == options->size)
            put_number(body, 8, number);
        left -= size;
    }
}

void source_report(const struct source *source)
{
    printf("{\"sent\": %" PRIu64 ", \"unique\": %" PRIu64 ", \"seconds\": %.6f}\n", source->sent,
           source->unique, seconds_since(source->start_ns));
}
