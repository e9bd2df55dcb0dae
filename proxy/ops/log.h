/* One line an event on standard error, as text or JSON. */
#ifndef PROXY_OPS_LOG_H
#define PROXY_OPS_LOG_H

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR
};

/* The whole message is escaped, so users' text can't forge a line. Each format string has its own
 * rate limit, so a fault that repeats can't flood the log. Never pass a password or a body. */
__attribute__((format(printf, 2, 3))) void log_line(enum log_level level, const char *format, ...);

#endif
