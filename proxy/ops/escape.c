#include "proxy/ops/escape.h"

#include "proxy/ops/memory.h"

#include <ctype.h>
#include <openssl/asn1.h>
#include <openssl/crypto.h>

/* The size of the character at `bytes`, or 0 if it is invalid or could break a line. */
static size_t printable_size(const uint8_t *bytes, size_t available)
{
    if (bytes[0] < 0x80)
        return bytes[0] >= ' ' && bytes[0] != 0x7f;
    unsigned long code = 0;
    int size = UTF8_getc(bytes, available < 4 ? (int)available : 4, &code);
    bool breaks_lines = code < 0xa0 || code == 0x2028 || code == 0x2029;
    return size <= 0 || breaks_lines || code > 0x10ffff ? 0 : (size_t)size;
}

static size_t spell(struct text text, bool reversibly, char *out, size_t room)
{
    static const char hex[] = "0123456789abcdef";
    size_t length = 0;
    for (size_t at = 0; at < text.size;) {
        const uint8_t *next = text.bytes + at;
        size_t size = printable_size(next, text.size - at);
        if (reversibly && next[0] == '\\' && at + 1 < text.size && next[1] == 'x')
            size = 0;
        if (length + (size > 0 ? size : 4) >= room)
            break;
        for (size_t i = 0; i < size; i++)
            out[length++] = (char)text.bytes[at++];
        if (size > 0)
            continue;
        out[length++] = '\\';
        out[length++] = 'x';
        out[length++] = hex[next[0] >> 4];
        out[length++] = hex[next[0] & 15];
        at++;
    }
    out[length] = '\0';
    return length;
}

size_t escape(struct text text, char *out, size_t room)
{
    return spell(text, true, out, room);
}

size_t escape_sentence(const char *sentence, char *out, size_t room)
{
    return spell(text_of(sentence), false, out, room);
}

json_t *escape_to_json(struct text text)
{
    char *spelling = allocate(ESCAPED_SIZE(text.size));
    json_t *string = json_stringn(spelling, escape(text, spelling, ESCAPED_SIZE(text.size)));
    free(spelling);
    return string;
}

struct text unescape(char *string)
{
    uint8_t *out = (uint8_t *)string;
    size_t size = 0;
    for (const uint8_t *in = out; *in != '\0'; size++) {
        if (in[0] != '\\' || in[1] != 'x' || !isxdigit(in[2]) || !isxdigit(in[3])) {
            out[size] = *in++;
            continue;
        }
        out[size] = (uint8_t)(OPENSSL_hexchar2int(in[2]) * 16 + OPENSSL_hexchar2int(in[3]));
        in += 4;
    }
    return (struct text){out, size};
}
