/* One line an event on standard error, as text or JSON.
 *
 * Logging never waits for the reader. Lines that it has no room for are counted and lost. */
#ifndef PROXY_OPS_LOG_H
#define PROXY_OPS_LOG_H

#include <stdbool.h>
#include <stdint.h>

struct json_t;

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR
};

enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON
};

/* In the order of the enum, then NULL. */
extern const char *const log_level_names[];

/* Each kind of line may come in a burst of this many, and then once a second. */
#define LOG_BURST 20

/* The allowance of one kind of line. Start it at zero. */
struct log_limit {
    uint64_t refilled_at_ms;
    uint64_t suppressed;
};

void log_configure(enum log_format format, enum log_level level);

/* The whole message is escaped, so users' text can't forge a line. Each format string has its own
 * rate limit, so a fault that repeats can't flood the log. Never pass a password or a body. */
__attribute__((format(printf, 2, 3))) void log_line(enum log_level level, const char *format, ...);

/* Costs a few nanoseconds. If true, follow it with log_fields. */
bool log_due(struct log_limit *limit, enum log_level level);

/* A line with named values. Takes over `fields`, a JSON object whose strings are escaped. */
void log_fields(struct log_limit *limit, enum log_level level, const char *message,
                struct json_t *fields);

#endif
