/* The reference pages list exactly what the tables in the code hold. */
#include "proxy/ops/metrics.h"
#include "proxy/ops/options.h"
#include "tests/unit/ops/support.h"

static char *read_page(const char *path)
{
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    char *text = NULL;
    size_t size = 0;
    assert_true(getdelim(&text, &size, '\0', file) > 0);
    fclose(file);
    return text;
}

__attribute__((format(printf, 2, 3))) static void assert_row(const char *page, const char *format,
                                                             ...)
{
    char row[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(row, sizeof row, format, arguments);
    va_end(arguments);
    if (strstr(page, row) == NULL)
        fail_msg("the page lacks: %s", row);
}

static void configuration_lists_every_option(void **state)
{
    (void)state;
    char *page = read_page(DOCS "/configuration.md");
    for (const struct option_spec *option = options; option < options + option_count; option++) {
        const char *quote = option->default_value != NULL ? "`" : "";
        const char *changes = option->traits & OPTION_ROUTE ? "reload, route" : "reload";
        assert_row(
            page, "| `%s%s %s` | %s%s%s | %s | %s |", option->traits & OPTION_NO_FLAG ? "" : "--",
            option->name, option->placeholder, quote, *quote ? option->default_value : "", quote,
            option->traits & (OPTION_RESTART | OPTION_NO_FILE) ? "restart" : changes, option->help);
    }
    assert_int_equal(count_occurrences(page, "| reload") + count_occurrences(page, "| restart"),
                     option_count);
    free(page);
}

static void the_example_file_loads(void **state)
{
    (void)state;
    char *page = read_page(DOCS "/configuration.md");
    char *rest = (char *)allocated(strstr(page, "```ini")) + strlen("```ini");
    struct settings *settings = load_good_file(strsep(&rest, "`"), NULL);
    assert_int_equal(settings->policy.rule_count, 3);
    settings_free(settings);
    free(page);
}

static void metrics_lists_every_metric_and_label_value(void **state)
{
    (void)state;
    char *page = read_page(DOCS "/metrics.md");
    for (const struct metric *metric = metrics; metric < metrics + metric_count; metric++) {
        assert_row(page, "| `%s` | %s |", metric->name, metric_type(metric));
        assert_row(page, "| %s |", metric->help);
    }
    assert_int_equal(count_occurrences(page, "| counter |") + count_occurrences(page, "| gauge |") +
                         count_occurrences(page, "| histogram |"),
                     metric_count);
    for (size_t i = 0; i < REASONS; i++)
        assert_row(page, "\n| `%s` |", reason_names[i]);
    for (size_t i = 0; i < FAULTS; i++)
        assert_row(page, "\n| `%s` |", fault_names[i]);
    free(page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(configuration_lists_every_option),
        cmocka_unit_test(the_example_file_loads),
        cmocka_unit_test(metrics_lists_every_metric_and_label_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
