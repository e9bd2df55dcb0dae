/* One spelling for users' bytes in logs, labels and commands.
 *
 * Printable UTF-8 stands for itself, and any other byte is \xNN. So is a backslash before an x,
 * which keeps different texts from ever sharing a spelling. */
#ifndef PROXY_OPS_ESCAPE_H
#define PROXY_OPS_ESCAPE_H

#include "proxy/amqp/text.h"

#include <jansson.h>

#define ESCAPED_SIZE(bytes) (4 * (bytes) + 1)

/* Writes a C string, cut at a whole character if `room` is too small. Returns its length. */
size_t escape(struct text text, char *out, size_t room);

/* The same for a sentence, which may hold escaped parts already: backslashes are left alone. */
size_t escape_sentence(const char *sentence, char *out, size_t room);

json_t *escape_to_json(struct text text);

/* Undoes `escape` in place. */
struct text unescape(char *string);

#endif
