/* The admin commands' answers, laid out for a person. */
#ifndef PROXY_OPS_ADMIN_TEXT_H
#define PROXY_OPS_ADMIN_TEXT_H

#include <jansson.h>
#include <stdio.h>

/* Prints everything but its "error". */
void admin_print_answer(FILE *out, json_t *answer);

#endif
