#include "proxy/ops/command_line.h"

#include "proxy/ops/escape.h"
#include "proxy/ops/memory.h"
#include "proxy/ops/options.h"
#include "proxy/ops/places.h"

static const struct subcommand {
    const char *name;
    enum command command;
    bool takes_id;
    const char *help;
} subcommands[] = {
    {"check", COMMAND_CHECK, false, "Validate the options, then try the broker and the stores."},
    {"stats", COMMAND_ADMIN, false, "Show the running proxy's counters."},
    {"drops", COMMAND_ADMIN, false, "List its recent drops."},
    {"explain", COMMAND_ADMIN, true, "Say whether an id counts as seen, where, and for how long."},
    {"forget", COMMAND_ADMIN, true, "Let the next message with an id through."},
};

struct parser {
    struct command_line *line;
    char **rest;
    const struct subcommand *subcommand;
    const char *selector_flag; /* the last one given */
};

static void set_request_text(json_t *request, const char *key, const char *spelling)
{
    char *copy = allocated(strdup(spelling));
    json_object_set_new(request, key, escape_to_json(unescape(copy)));
    free(copy);
}

static bool take_word(struct parser *parser, const char *word, struct problem *problem)
{
    json_t *request = parser->line->request;
    if (parser->subcommand != NULL) {
        if (!parser->subcommand->takes_id || json_object_get(request, "id") != NULL)
            return problem_set(problem, "unexpected argument \"%s\"", problem_quotable(word));
        set_request_text(request, "id", word);
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(subcommands); i++) {
        if (strcmp(word, subcommands[i].name) == 0) {
            parser->subcommand = &subcommands[i];
            parser->line->command = subcommands[i].command;
            json_object_set_new(request, "command", json_string(word));
            return true;
        }
    }
    return problem_set(problem, "unknown command \"%s\"", problem_quotable(word));
}

static const struct part_name *find_selector(const char *name)
{
    for (size_t i = 0; i < PARTS; i++)
        if (option_name_is(name, part_names[i].flag))
            return &part_names[i];
    return NULL;
}

/* Not getopt_long: it accepts abbreviations, which a new option would break, and its messages
 * repeat values, which may hold passwords. */
static bool take_flag(struct parser *parser, const char *word, struct problem *problem)
{
    char flag[64];
    size_t length = strcspn(word, "=");
    snprintf(flag, sizeof flag, "%.*s", (int)length, word);
    const char *name = flag[1] == '-' ? flag + 2 : flag;
    const struct part_name *selector = find_selector(name);
    const struct option_spec *option = option_find(name);
    if (selector == NULL && option == NULL)
        return problem_set(problem, "unknown option %s", problem_quotable(flag));
    if (option != NULL && option->traits & OPTION_NO_FLAG)
        return problem_set(problem, "other users could read %s: set %s, or use %s-file", flag,
                           option_variable(option).text, flag);

    const char *value = word + length + 1;
    if (word[length] == '\0') {
        value = *parser->rest;
        if (value == NULL || strncmp(value, "--", 2) == 0)
            return problem_set(problem, "%s needs a value: %s %s", flag, flag,
                               option != NULL ? option->placeholder : "NAME");
        parser->rest++;
    }
    if (selector != NULL) {
        parser->selector_flag = selector->flag;
        set_request_text(parser->line->request, selector->key, value);
        return true;
    }
    struct flags *flags = &parser->line->flags;
    flags->items[flags->count++] = (struct flag){option, value};
    return true;
}

static bool check_fit(const struct parser *parser, struct problem *problem)
{
    const struct command_line *line = parser->line;
    bool takes_id = parser->subcommand != NULL && parser->subcommand->takes_id;
    if (takes_id && json_string_length(json_object_get(line->request, "id")) == 0)
        return problem_set(problem, "%s needs an id", parser->subcommand->name);
    if (!takes_id && parser->selector_flag != NULL)
        return problem_set(problem, "--%s is only for explain and forget", parser->selector_flag);
    if (line->command != COMMAND_ADMIN)
        return !line->json || problem_set(problem, "--json is only for stats, drops, explain and "
                                                   "forget; for logs, use --log-format json");
    for (size_t i = 0; i < line->flags.count; i++) {
        const char *name = line->flags.items[i].option->name;
        if (strcmp(name, "store") != 0 && strcmp(name, "config") != 0)
            return problem_set(problem, "this command asks the running proxy, and takes no --%s",
                               name);
    }
    return true;
}

bool command_line_parse(struct command_line *line, int argc, char **argv, struct problem *problem)
{
    *line = (struct command_line){.flags.items = allocate((size_t)argc * sizeof(struct flag)),
                                  .request = json_object()};
    struct parser parser = {.line = line, .rest = argv + 1};
    for (bool flags_ended = false; *parser.rest != NULL;) {
        const char *word = *parser.rest++;
        if (flags_ended || word[0] != '-') {
            if (!take_word(&parser, word, problem))
                return false;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            line->command = COMMAND_HELP;
            return true;
        } else if (strcmp(word, "--version") == 0) {
            line->command = COMMAND_VERSION;
            return true;
        } else if (strcmp(word, "--json") == 0) {
            line->json = true;
        } else if (strcmp(word, "--") == 0) {
            flags_ended = true;
        } else if (!take_flag(&parser, word, problem)) {
            return false;
        }
    }
    return check_fit(&parser, problem);
}

void command_line_free(struct command_line *line)
{
    free(line->flags.items);
    json_decref(line->request);
}

static void print_option(FILE *out, const struct option_spec *option)
{
    if (option->heading != NULL)
        fprintf(out, "\n%s:\n", option->heading);
    if (option->traits & OPTION_NO_FLAG)
        fprintf(out, "  %s=%s", option_variable(option).text, option->placeholder);
    else
        fprintf(out, "  --%s %s", option->name, option->placeholder);
    if (option->default_value != NULL)
        fprintf(out, "  (default %s)", option->default_value);
    fprintf(out, "\n        %s\n", option->help);
}

void command_line_print_help(FILE *out)
{
    fputs("Usage: amqp-dedup [COMMAND] [OPTION]...\n\n"
          "An AMQP 0-9-1 proxy that drops duplicate publishes in front of RabbitMQ.\n"
          "With no command, it runs in the foreground.\n\nCommands:\n",
          out);
    for (const struct subcommand *each = subcommands; each < subcommands + COUNT_OF(subcommands);
         each++)
        fprintf(out, "  %-7s %-3s %s\n", each->name, each->takes_id ? "ID" : "", each->help);
    fputs("\nAll but check take --store DIR and --json. Where explain and forget can't infer\n"
          "the place, add --vhost, --exchange, --routing-key, --user or --queue.\n",
          out);
    for (size_t i = 0; i < option_count; i++)
        print_option(out, &options[i]);
    fputs("\n  --help, --version\n\n"
          "Each option is also a variable, such as AMQP_DEDUP_MAX_IDS, and a key in the\n"
          "--config file. Flags beat the environment, which beats the file.\n",
          out);
}
