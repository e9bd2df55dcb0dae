/* Why something failed, as a sentence for the operator. */
#ifndef PROXY_OPS_PROBLEM_H
#define PROXY_OPS_PROBLEM_H

#include <stdbool.h>

struct problem {
    char text[1024];
};

/* Returns false, so that a caller can fail in one statement. The arguments may include the
 * problem's own text. */
__attribute__((format(printf, 2, 3))) bool problem_set(struct problem *problem, const char *format,
                                                       ...);

/* The operator's input if it is fit to repeat, else a stand-in: a URL may hold a password. */
const char *problem_quotable(const char *input);

#endif
