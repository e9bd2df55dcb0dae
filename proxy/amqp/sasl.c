#include "proxy/amqp/sasl.h"

#include "proxy/amqp/table.h"

enum protocol protocol_of(const uint8_t header[PROTOCOL_HEADER_SIZE])
{
    /* RabbitMQ also speaks 0-9-1 to a client that announces 0-9. */
    if (memcmp(header, PROTOCOL_HEADER_0_9_1, PROTOCOL_HEADER_SIZE) == 0 ||
        memcmp(header, "AMQP\x01\x01\x00\x09", PROTOCOL_HEADER_SIZE) == 0)
        return PROTOCOL_0_9_1;
    if (memcmp(header, "AMQP\x03\x01\x00\x00", PROTOCOL_HEADER_SIZE) == 0)
        return PROTOCOL_1_0_SASL;
    if (memcmp(header, "AMQP", 4) == 0)
        return PROTOCOL_OTHER_AMQP;
    return memcmp(header, "\x16\x03", 2) == 0 ? PROTOCOL_TLS : PROTOCOL_UNKNOWN;
}

/* [authorisation id] NUL user NUL password */
static bool plain_user(struct text response, struct text *user)
{
    const uint8_t *first = response.size > 0 ? memchr(response.bytes, 0, response.size) : NULL;
    if (first == NULL)
        return false;
    user->bytes = first + 1;
    const uint8_t *second =
        memchr(user->bytes, 0, (size_t)(response.bytes + response.size - user->bytes));
    if (second == NULL)
        return false;
    user->size = (size_t)(second - user->bytes);
    return true;
}

static bool amqplain_user(struct text response, struct text *user)
{
    struct reader table = reader_of(response);
    struct field field;
    unsigned found = 0;
    while (table_next(&table, &field)) {
        if (text_is(field.name, "LOGIN")) {
            *user = field.value;
            found++;
        }
    }
    return found == 1 && !table.failed;
}

struct login sasl_login(struct text mechanism, struct text response)
{
    struct text user = {0};
    if ((text_is(mechanism, "PLAIN") && plain_user(response, &user)) ||
        (text_is(mechanism, "AMQPLAIN") && amqplain_user(response, &user)))
        return (struct login){LOGIN_USER, user};
    if (text_is(mechanism, "RABBIT-CR-DEMO"))
        return (struct login){LOGIN_USER, response};
    if (text_is(mechanism, "ANONYMOUS"))
        return (struct login){LOGIN_ANONYMOUS, mechanism};
    return (struct login){text_is(mechanism, "EXTERNAL") ? LOGIN_EXTERNAL : LOGIN_UNKNOWN,
                          mechanism};
}

/* AMQP 1.0 type codes. Each long form is its short form plus LONG_FORM. */
enum {
    CODE_SMALL_ULONG = 0x53,
    CODE_ULONG = 0x80,
    CODE_BINARY = 0xa0,
    CODE_SYMBOL = 0xa3,
    CODE_LIST = 0xc0,
    LONG_FORM = 0x10,
    SASL_INIT = 0x41
};

static struct text read_sized(struct reader *reader, uint8_t short_code)
{
    uint8_t code = read_u8(reader);
    if (code == short_code)
        return read_short_string(reader);
    return code == short_code + LONG_FORM ? read_long_string(reader) : (struct text){0};
}

struct login sasl_init_login(struct text frame)
{
    struct reader reader = reader_of(frame);
    read_u32(&reader);
    size_t body_offset = (size_t)4 * read_u8(&reader);
    reader = reader_of(frame);
    read_bytes(&reader, body_offset);

    bool described = read_u8(&reader) == 0;
    uint8_t code = read_u8(&reader);
    bool is_init = (code == CODE_SMALL_ULONG && read_u8(&reader) == SASL_INIT) ||
                   (code == CODE_ULONG && read_u64(&reader) == SASL_INIT);
    code = read_u8(&reader);
    if (!described || !is_init || (code != CODE_LIST && code != CODE_LIST + LONG_FORM))
        return (struct login){.kind = LOGIN_UNKNOWN};
    read_bytes(&reader, code == CODE_LIST ? 2 : 8);
    struct text mechanism = read_sized(&reader, CODE_SYMBOL);
    return sasl_login(mechanism, read_sized(&reader, CODE_BINARY));
}
