#include "proxy/ops/admin_text.h"

#include "proxy/ops/memory.h"
#include "proxy/ops/units.h"

#include <ctype.h>
#include <math.h>

#define MAX_COLUMNS 12
#define MAX_PADDED_WIDTH 48

/* Milliseconds matter only in a short time. */
static struct quantity format_seconds(double seconds)
{
    uint64_t ms = (uint64_t)llround(seconds * 1000);
    return format_duration(ms < 10 * SECOND_MS ? ms : ms - ms % SECOND_MS);
}

static void print_scalar(FILE *out, const json_t *value)
{
    if (json_is_string(value))
        fputs(json_string_length(value) > 0 ? json_string_value(value) : "\"\"", out);
    else if (json_is_real(value))
        fputs(format_seconds(json_real_value(value)).text, out);
    else if (json_is_integer(value))
        fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_boolean(value))
        fputs(json_is_true(value) ? "yes" : "no", out);
    else
        fputc('-', out);
}

/* The caller frees it. Every real number in an answer is a time in seconds. */
static char *cell_text(json_t *value)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = allocated(open_memstream(&text, &size));
    if (json_object_size(value) == 0)
        print_scalar(out, value);
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member) {
        fprintf(out, "%s%s=", ftell(out) > 0 ? " " : "", key);
        print_scalar(out, member);
    }
    fclose(out);
    return text;
}

static char *heading_text(const char *key)
{
    const char *unit = strstr(key, "_seconds");
    char *heading = allocated(strndup(key, unit != NULL ? (size_t)(unit - key) : strlen(key)));
    for (char *at = heading; *at != '\0'; at++)
        *at = (char)(*at == '_' ? '-' : toupper((unsigned char)*at));
    return heading;
}

/* Line 0 is the headings. */
static char *table_cell(const json_t *rows, size_t line, const char *key)
{
    return line == 0 ? heading_text(key)
                     : cell_text(json_object_get(json_array_get(rows, line - 1), key));
}

/* 0 for a column that no row has a value in. */
static int column_width(const json_t *rows, const char *key)
{
    size_t width = 0;
    bool used = false;
    for (size_t line = 0; line <= json_array_size(rows); line++) {
        char *cell = table_cell(rows, line, key);
        if (strlen(cell) > width && strlen(cell) <= MAX_PADDED_WIDTH)
            width = strlen(cell);
        free(cell);
        used |= json_object_get(json_array_get(rows, line), key) != NULL;
    }
    return used ? (int)width : 0;
}

static void print_table(FILE *out, const char *title, const json_t *rows, const char *const *keys)
{
    if (json_array_size(rows) == 0)
        return;
    const char *shown[MAX_COLUMNS];
    int widths[MAX_COLUMNS];
    size_t count = 0;
    for (; *keys != NULL && count < MAX_COLUMNS; keys++) {
        shown[count] = *keys;
        widths[count] = column_width(rows, *keys);
        count += widths[count] > 0;
    }
    fputs(title, out);
    for (size_t line = 0; line <= json_array_size(rows); line++) {
        for (size_t column = 0; column < count; column++) {
            char *cell = table_cell(rows, line, shown[column]);
            if (column + 1 < count)
                fprintf(out, "%-*s  ", widths[column], cell);
            else
                fprintf(out, "%s\n", cell);
            free(cell);
        }
    }
}

static void print_stats(FILE *out, json_t *stats)
{
    static const char *const columns[] = {"vhost",      "exchange",  "queue", "dropped",
                                          "would_drop", "forwarded", NULL};
    const char *name;
    json_t *value;
    json_object_foreach (stats, name, value) {
        if (json_is_array(value)) {
            print_table(out, "\n", value, columns);
            continue;
        }
        char *cell = cell_text(value);
        fprintf(out, "%-31s %s\n", name, cell);
        free(cell);
    }
}

static void print_drops(FILE *out, const char *title, const json_t *drops)
{
    static const char *const columns[] = {"time",        "id",       "vhost", "exchange",
                                          "routing_key", "queue",    "user",  "client",
                                          "age_seconds", "observed", NULL};
    print_table(out, title, drops, columns);
}

static void print_findings(FILE *out, const json_t *answer)
{
    static const char *const columns[] = {
        "kind", "vhost",       "exchange",          "routing_key", "queue",  "user", "route",
        "mode", "age_seconds", "remaining_seconds", "local",       "shared", NULL};
    const char *id = json_string_value(json_object_get(answer, "id"));
    const json_t *forgotten = json_object_get(answer, "forgotten");
    bool seen = json_is_true(json_object_get(answer, "seen"));
    if (forgotten != NULL)
        fprintf(out, "%s: %s\n", id,
                json_array_size(forgotten) > 0 ? "forgotten" : "nothing forgotten");
    else
        fprintf(out, "%s: %s\n", id, seen ? "seen" : "not seen");
    print_table(out, "\n", forgotten, columns);
    print_table(out, forgotten != NULL ? "\nStill recorded:\n" : "\n",
                json_object_get(answer, "matches"), columns);
    print_table(out, "\nThe application received this id, so its own retries are let through:\n",
                json_object_get(answer, "marks"), columns);
    print_drops(out, "\nRecent drops:\n", json_object_get(answer, "drops"));
    const char *advice = json_string_value(json_object_get(answer, "advice"));
    if (advice != NULL)
        fprintf(out, "\nNote: %s\n", advice);
}

void admin_print_answer(FILE *out, json_t *answer)
{
    const json_t *drops = json_object_get(answer, "drops");
    if (json_is_string(json_object_get(answer, "id")))
        print_findings(out, answer);
    else if (json_object_get(answer, "exchanges") != NULL)
        print_stats(out, answer);
    else if (drops != NULL && json_array_size(drops) == 0)
        fputs("no drops since the proxy started\n", out);
    else
        print_drops(out, "", drops);
}
