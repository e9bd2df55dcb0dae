/* Compares a run with its repeat, in which the same bytes are split elsewhere.
 *
 * The proxy may order two channels differently in the repeat, and its peers then answer
 * differently. So verdicts are compared for as long as everything that it was given has been the
 * same. */
#ifndef TESTS_SIM_LEDGER_H
#define TESTS_SIM_LEDGER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LEDGER_ENTRIES 8192

struct ledger {
    bool repeating;
    bool diverged;
    size_t position;
    size_t count;
    struct ledger_entry {
        uint64_t input;
        uint64_t verdicts; /* all so far */
        bool provisional;  /* a verdict may come before the shared store's answer, or after it */

    } entries[LEDGER_ENTRIES];
};

/* Call before each input, with digests. True if the verdicts were compared. */
bool ledger_note(struct ledger *ledger, struct ledger_entry entry);

#endif
