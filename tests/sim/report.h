/* The trace, and how a run fails. */
#ifndef TESTS_SIM_REPORT_H
#define TESTS_SIM_REPORT_H

#include <stdbool.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

extern bool tracing;

void trace_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Macros, so that a passing run doesn't pay for the arguments. */
#define TRACE(...) (tracing ? trace_line(__VA_ARGS__) : (void)0)
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))

#endif
