#include "tests/sim/model_shared.h"

#include "tests/sim/arena.h"
#include "tests/sim/report.h"

enum verb {
    CLAIM,
    ACCEPT,
    RELEASE
};

struct shared_command {
    struct shared_command *next;
    enum verb verb;
    uint64_t duration_ms;
    uint64_t asked_ms;
    bool done;
    struct shared_answer answer;
};

struct shared_entry {
    struct shared_entry *next;
    struct store_key key;
    uint64_t seen_ms;
    uint64_t seen_until_ms;
    struct shared_store *claimant;
    uint64_t ticket;
    uint64_t lease_until_ms; /* UINT64_MAX while the claimant renews it */
};

static struct shared_entry *entry_of(struct shared_server *server, struct store_key key)
{
    for (struct shared_entry *entry = server->entries; entry; entry = entry->next)
        if (store_key_equal(entry->key, key))
            return entry;
    struct shared_entry *entry = arena_take(sizeof *entry);
    *entry = (struct shared_entry){.next = server->entries, .key = key};
    server->entries = entry;
    return entry;
}

static void end_claim(struct shared_entry *entry)
{
    if (entry->lease_until_ms == UINT64_MAX)
        entry->claimant->claims_held--;
    entry->claimant = NULL;
    entry->lease_until_ms = 0;
}

static void record(struct shared_entry *entry, uint64_t now_ms, uint64_t lifetime_ms)
{
    end_claim(entry);
    entry->seen_ms = now_ms;
    entry->seen_until_ms = now_ms + lifetime_ms;
}

static void run(struct shared_store *shared, struct shared_command *command)
{
    struct shared_answer *answer = &command->answer;
    uint64_t now_ms = shared->server->now_ms;
    struct shared_entry *entry = entry_of(shared->server, answer->key);
    bool owned = entry->claimant == shared && entry->ticket == answer->ticket;
    bool seen = now_ms < entry->seen_until_ms;
    bool absent = !seen && now_ms >= entry->lease_until_ms;
    bool too_old = seen && now_ms - entry->seen_ms >= command->duration_ms;
    enum shared_verdict state = seen ? SHARED_SEEN : SHARED_BUSY;

    if (command->verb == CLAIM && (absent || too_old)) {
        *entry = (struct shared_entry){.next = entry->next,
                                       .key = entry->key,
                                       .claimant = shared,
                                       .ticket = answer->ticket,
                                       .lease_until_ms = UINT64_MAX};
        shared->claims_held++;
        state = SHARED_WON;
    } else if (command->verb == ACCEPT && (owned || absent)) {
        record(entry, now_ms, command->duration_ms);
        state = SHARED_SEEN;
    } else if (command->verb == RELEASE && owned) {
        end_claim(entry);
    }
    answer->verdict = state;
    if (state == SHARED_SEEN) {
        answer->age_ms = now_ms - entry->seen_ms;
        answer->remaining_ms = entry->seen_until_ms - now_ms;
    }
    command->done = true;
    TRACE("      shared: %s key %04x, ticket %llu: %s",
          (const char *[]){"claim", "accept", "release"}[command->verb],
          (uint16_t)answer->key.words[0], (unsigned long long)answer->ticket,
          command->verb == CLAIM ? (const char *[]){"won", "seen", "busy"}[state] : "done");
}

static bool send_command(struct shared_store *shared, enum verb verb, struct store_key key,
                         uint64_t ticket, uint64_t duration_ms)
{
    struct shared_command *command = arena_take(sizeof *command);
    *command = (struct shared_command){.verb = verb,
                                       .duration_ms = duration_ms,
                                       .asked_ms = shared->server->now_ms,
                                       .answer = {.key = key, .ticket = ticket}};
    if (shared->down)
        return false;
    *(shared->oldest ? &shared->newest->next : &shared->oldest) = command;
    shared->newest = command;
    return true;
}

bool shared_claim(struct shared_store *shared, struct store_key key, uint64_t ticket,
                  uint64_t window_ms)
{
    return send_command(shared, CLAIM, key, ticket, window_ms);
}

void shared_accept(struct shared_store *shared, struct store_key key, uint64_t ticket,
                   uint64_t lifetime_ms)
{
    send_command(shared, ACCEPT, key, ticket, lifetime_ms);
}

void shared_release(struct shared_store *shared, struct store_key key, uint64_t ticket)
{
    send_command(shared, RELEASE, key, ticket, 0);
}

bool model_shared_run_next(struct shared_store *shared)
{
    for (struct shared_command *command = shared->oldest; command; command = command->next) {
        if (command->done)
            continue;
        run(shared, command);
        return true;
    }
    return false;
}

bool model_shared_next_answer(struct shared_store *shared, struct shared_answer *answer)
{
    while (shared->oldest) {
        struct shared_command *command = shared->oldest;
        if (!command->done)
            run(shared, command);
        shared->oldest = command->next;
        if (command->verb == ACCEPT || command->verb == RELEASE)
            continue;
        *answer = command->answer;
        return true;
    }
    return false;
}

uint64_t model_shared_deadline(const struct shared_store *shared)
{
    return shared->oldest ? shared->oldest->asked_ms + SHARED_TIMEOUT_MS : UINT64_MAX;
}

void model_shared_go_down(struct shared_store *shared)
{
    shared->down = true;
    for (struct shared_command *command = shared->oldest; command; command = command->next) {
        command->done = true;
        command->answer.verdict = SHARED_UNAVAILABLE;
    }
    for (struct shared_entry *entry = shared->server->entries; entry; entry = entry->next)
        if (entry->claimant == shared && entry->lease_until_ms == UINT64_MAX)
            entry->lease_until_ms = shared->server->now_ms + SHARED_LEASE_MS;
    shared->claims_held = 0;
}
