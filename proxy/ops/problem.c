#include "proxy/ops/problem.h"

#include "proxy/ops/escape.h"

#include <stdarg.h>
#include <stdio.h>

bool problem_set(struct problem *problem, const char *format, ...)
{
    struct problem raw;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw.text, sizeof raw.text, format, arguments);
    va_end(arguments);
    escape_sentence(raw.text, problem->text, sizeof problem->text);
    return false;
}

const char *problem_quotable(const char *input)
{
    return strchr(input, '@') != NULL || strlen(input) > 200 ? "..." : input;
}
