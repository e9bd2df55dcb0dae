#include "tests/sim/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool tracing;

static void print_line(const char *prefix, const char *format, va_list arguments)
{
    fputs(prefix, stdout);
    vprintf(format, arguments);
    putchar('\n');
    fflush(stdout);
}

void trace_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line("", format, arguments);
    va_end(arguments);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line("FAILED: ", format, arguments);
    va_end(arguments);
    abort();
}
