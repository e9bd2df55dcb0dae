#include "proxy/ops/log.h"

#include "proxy/ops/clock.h"
#include "proxy/ops/escape.h"
#include "proxy/ops/memory.h"

#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define LINE_INTERVAL_MS UINT64_C(1000)
#define MAX_MESSAGE 2048
#define MAX_FORMATS 128

const char *const log_level_names[] = {"debug", "info", "warning", "error", NULL};

/* Standard error belongs to the process, and so does this. */
static struct {
    enum log_format format;
    enum log_level level;
    uint64_t lost;
    bool mid_line;
    const char *formats[MAX_FORMATS];
    struct log_limit limits[MAX_FORMATS];
} logger = {.level = LOG_LEVEL_INFO};

void log_configure(enum log_format format, enum log_level level)
{
    logger.format = format;
    logger.level = level;
}

bool log_due(struct log_limit *limit, enum log_level level)
{
    if (level < logger.level)
        return false;
    uint64_t now = clock_read_ms(CLOCK_MONOTONIC_COARSE);
    if (limit->refilled_at_ms > now + (LOG_BURST - 1) * LINE_INTERVAL_MS) {
        limit->suppressed++;
        return false;
    }
    if (limit->refilled_at_ms < now)
        limit->refilled_at_ms = now;
    limit->refilled_at_ms += LINE_INTERVAL_MS;
    return true;
}

/* O_NONBLOCK would change standard error for every process that shares it. A pipe that polls as
 * writable takes PIPE_BUF bytes without blocking. */
static bool write_without_waiting(const char *bytes, size_t size)
{
    while (size > 0) {
        struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
        if (poll(&output, 1, 0) != 1 || output.revents != POLLOUT)
            return false;
        ssize_t written = write(STDERR_FILENO, bytes, size < PIPE_BUF ? size : PIPE_BUF);
        if (written <= 0)
            return false;
        logger.mid_line = bytes[written - 1] != '\n';
        bytes += written;
        size -= (size_t)written;
    }
    return true;
}

static void print_json(FILE *out, const char *time, const char *level, const char *message,
                       json_t *fields)
{
    json_t *line = json_pack("{ss ss ss}", "time", time, "level", level, "message", message);
    json_object_update(line, fields);
    json_dumpf(line, out, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(line);
}

static void print_text(FILE *out, const char *time, const char *level, const char *message,
                       json_t *fields)
{
    fprintf(out, "%s %s %s", time, level, message);
    const char *name;
    json_t *value;
    json_object_foreach (fields, name, value) {
        fprintf(out, " %s=", name);
        json_dumpf(value, out, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
    }
}

void log_fields(struct log_limit *limit, enum log_level level, const char *message, json_t *fields)
{
    if (limit->suppressed > 0)
        json_object_set_new(fields, "suppressed", json_integer((json_int_t)limit->suppressed));
    if (logger.lost > 0)
        json_object_set_new(fields, "lost_lines", json_integer((json_int_t)logger.lost));
    limit->suppressed = 0;

    char safe[MAX_MESSAGE];
    escape_sentence(message, safe, sizeof safe);
    struct timestamp now = clock_timestamp(clock_read_ms(CLOCK_REALTIME));
    char *line = NULL;
    size_t size = 0;
    FILE *out = allocated(open_memstream(&line, &size));
    if (logger.mid_line)
        fputc('\n', out);
    if (logger.format == LOG_FORMAT_JSON)
        print_json(out, now.text, log_level_names[level], safe, fields);
    else
        print_text(out, now.text, log_level_names[level], safe, fields);
    fputc('\n', out);
    fclose(out);

    logger.lost = write_without_waiting(line, size) ? 0 : logger.lost + 1;
    free(line);
    json_decref(fields);
}

/* Formats past the table's end share its last limit. */
static struct log_limit *limit_of(const char *format)
{
    size_t slot = 0;
    while (slot < MAX_FORMATS - 1 && logger.formats[slot] != NULL && logger.formats[slot] != format)
        slot++;
    logger.formats[slot] = format;
    return &logger.limits[slot];
}

void log_line(enum log_level level, const char *format, ...)
{
    struct log_limit *limit = limit_of(format);
    if (!log_due(limit, level))
        return;
    char message[MAX_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    log_fields(limit, level, message, json_object());
}
