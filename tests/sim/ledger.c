#include "tests/sim/ledger.h"

#include "tests/sim/report.h"

bool ledger_note(struct ledger *ledger, struct ledger_entry entry)
{
    if (!ledger->repeating) {
        if (ledger->count < LEDGER_ENTRIES)
            ledger->entries[ledger->count++] = entry;
        return false;
    }
    if (ledger->diverged || ledger->position == ledger->count)
        return false;
    const struct ledger_entry *first = &ledger->entries[ledger->position++];
    ledger->diverged = first->input != entry.input;
    if (ledger->diverged || first->provisional || entry.provisional)
        return false;
    REQUIRE(first->verdicts == entry.verdicts, "splitting the input elsewhere changed a verdict");
    return true;
}
