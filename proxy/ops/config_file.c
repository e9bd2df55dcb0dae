#include "proxy/ops/config_file.h"

#include "proxy/ops/values.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>

struct reading {
    FILE *file;
    struct config_handlers handlers;
    struct problem *problem;
    int line_number;
    size_t bytes;
    bool failed;
    char line[CONFIG_MAX_LINE + 1];
};

/* Unlike fgets, this notices a NUL and a line that doesn't fit. */
static bool read_line(struct reading *reading)
{
    size_t length = 0;
    for (int byte; (byte = getc(reading->file)) != EOF;) {
        if (++reading->bytes > (size_t)CONFIG_MAX_BYTES)
            return problem_set(reading->problem, "the file is over 1MiB");
        if (byte == '\n')
            break;
        if (byte == '\0')
            return problem_set(reading->problem, "a NUL byte: save the file as UTF-8, not UTF-16");
        if (length == CONFIG_MAX_LINE)
            return problem_set(reading->problem, "the line is over %d bytes", CONFIG_MAX_LINE);
        reading->line[length++] = (char)byte;
    }
    reading->line[length] = '\0';
    /* Text pasted from a web page has no-break spaces, and a pattern with one would never match. */
    for (char *space = reading->line; (space = strstr(space, "\xc2\xa0")) != NULL;)
        memset(space, ' ', 2);
    if (ferror(reading->file))
        return problem_set(reading->problem, "%s", strerror(errno));
    return strchr(trim(reading->line), '\r') == NULL ||
           problem_set(reading->problem, "a lone CR: save the file with LF or CRLF line ends");
}

/* inih cuts long section names, and reports neither an empty section nor a repeated one. */
static bool read_section(struct reading *reading, char *line)
{
    char *rest = line + 1;
    char *name = strsep(&rest, "]");
    if (rest == NULL || strchr(";#", *trim(rest)) == NULL)
        return problem_set(reading->problem, "a section's line must be [NAME] and nothing more");
    return reading->handlers.section(reading->handlers.context, trim(name), reading->problem);
}

static char *next_line(char *out, int room, void *context)
{
    struct reading *reading = context;
    if (reading->failed || feof(reading->file))
        return NULL;
    reading->line_number++;
    reading->failed = !read_line(reading);
    if (reading->failed)
        return NULL;

    static const char byte_order_mark[] = "\xef\xbb\xbf";
    bool marked = text_starts_with(text_of(reading->line), byte_order_mark);
    /* Trimmed, because inih takes an indented line for more of the last value. */
    char *line = trim(reading->line + (marked ? strlen(byte_order_mark) : 0));
    bool section = *line == '[';
    reading->failed = section && !read_section(reading, line);
    snprintf(out, (size_t)room, "%s", section ? "" : line);
    return out;
}

static bool read_entry(struct reading *reading, const char *key, const char *written)
{
    /* In "routing-key = #.eu" the sign starts no comment, though inih takes it for one. */
    const char *after_key = reading->line + strcspn(reading->line, "=:") + 1;
    const char *sign = after_key + strspn(after_key, " \t");
    if (sign[0] == '#' && sign[1] != ' ')
        written = sign;
    if (text_starts_with(text_of(written), "“") || text_starts_with(text_of(written), "‘"))
        return problem_set(reading->problem, "curly quotes: use straight ones, or none");
    char copy[CONFIG_MAX_LINE + 1];
    size_t length = (size_t)snprintf(copy, sizeof copy, "%s", written);
    char *value = copy;
    bool quoted = *value == '"' || *value == '\'';
    if (quoted) {
        if (length < 2 || value[length - 1] != *value)
            return problem_set(reading->problem, "the value's quote is not closed; a ; or # after "
                                                 "a space starts a comment");
        value[length - 1] = '\0';
        value++;
    }
    return reading->handlers.entry(reading->handlers.context, key,
                                   quoted || *value != '\0' ? value : NULL, reading->problem);
}

static int on_entry(void *context, const char *section, const char *key, const char *value)
{
    (void)section;
    struct reading *reading = context;
    reading->failed = !read_entry(reading, key, value);
    return !reading->failed;
}

bool config_file_read(const char *path, struct config_handlers handlers, struct problem *problem)
{
    struct reading reading = {.file = fopen(path, "re"), .handlers = handlers, .problem = problem};
    if (reading.file == NULL)
        return problem_set(problem, "can't read the --config file %s: %s", problem_quotable(path),
                           strerror(errno));

    static char comment_signs[] = ";#";
    ini_inline_comment_prefixes = comment_signs;
    ini_max_line = CONFIG_MAX_LINE + 3;
    ini_stop_on_first_error = true;
    int bad_line = ini_parse_stream(next_line, &reading, on_entry, &reading);
    fclose(reading.file);

    if (!reading.failed && bad_line == 0)
        return true;
    return problem_set(problem, "%s:%d: %s", path, reading.line_number,
                       reading.failed ? problem->text : "expected KEY = VALUE or [route NAME]");
}
