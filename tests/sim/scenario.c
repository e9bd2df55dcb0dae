#include "tests/sim/scenario.h"

#include "tests/sim/report.h"

static const struct {
    const char *name;
    unsigned percent;
} features[FEATURES] = {
    [TRANSACTIONS] = {"transactions", 35},
    [CONSUMERS] = {"consumers", 50},
    [REPUBLISHES] = {"republishes", 50},
    [MANY_ROUTES] = {"many routes", 35},
    [ODD_HEADERS] = {"odd headers", 30},
    [CLOSES] = {"closes", 50},
    [MISUSE] = {"misuse", 15},
    [CLIENT_DEATHS] = {"client deaths", 30},
    [NACKS] = {"nacks", 50},
    [RETURNS] = {"returns", 50},
    [HEARTBEATS] = {"heartbeats", 25},
    [SMALL_SOCKETS] = {"small sockets", 25},
    [SHARED] = {"shared store", 35},
    [FILTERED_QUEUES] = {"filtered queues", 50},
    [AUDIT] = {"audit", 20},
    [ODD_RULES] = {"odd rules", 30},
    [STALLS] = {"stalls", 40},
    [BLOCKING] = {"blocking", 25},
    [BROKER_ERRORS] = {"broker errors", 40},
    [LINK_CUTS] = {"link cuts", 30},
    [RESTARTS] = {"restarts", 25},
    [SHUTDOWNS] = {"shutdowns", 15},
    [FORGETTING] = {"forgetting", 20},
    [SHARED_OUTAGES] = {"shared outages", 35},
    [RELOADS] = {"reloads", 20},
    [TIGHT_LIMITS] = {"tight limits", 10},
    [FLOOD] = {"flood", 0},
};

static const char *const filtered_queues[] = {"work*"};

static void draw_changeable(struct rule *rule, bool odd, struct random *random)
{
    static const uint64_t windows_ms[] = {SHORTEST_WINDOW_MS, 20000, LONGEST_WINDOW_MS};
    static const enum mode modes[] = {MODE_DROP, MODE_DROP, MODE_DROP, MODE_OBSERVE, MODE_OFF};
    rule->window_ms = windows_ms[below(random, COUNT(windows_ms))];
    rule->mode = odd ? modes[below(random, COUNT(modes))] : MODE_DROP;
    rule->scope = odd && one_in(random, 3) ? below(random, 2 * SCOPE_HEADERS) : SCOPE_DEFAULT;
    rule->drop_republishes = odd && one_in(random, 5);
}

static void draw_rules(struct rule *rules, bool odd, struct random *random)
{
    for (unsigned i = 0; i < RULES; i++) {
        rules[i] = (struct rule){.name = "rule", .ttl_header = TTL_HEADER_NAME};
        if (odd && one_in(random, 2))
            rules[i].id.kind = (enum id_kind)below(random, ID_BODY + 1);
        if (rules[i].id.kind == ID_HEADER)
            rules[i].id.header = ID_HEADER_NAME;
        draw_changeable(&rules[i], odd, random);
    }
    if (!odd)
        rules[EVENTS_RULE] = rules[DEFAULT_RULE];
    rules[EVENTS_RULE].exchange = "event?";
}

static void draw_policy(struct settings *settings, const bool *has, struct random *random)
{
    settings->policy = (struct policy){
        .rules = settings->rules,
        .rule_count = RULES,
        .consume_queues = filtered_queues,
        .consume_queue_count = has[FILTERED_QUEUES] ? 1 : 0,
        .bypass_header = BYPASS_HEADER_NAME,
        .audit_exchange = has[AUDIT] ? AUDIT_EXCHANGE_NAME : NULL,
        .limits = {.max_frame = 16 << 20,
                   .max_body = 1000,
                   .max_held_per_connection = 64 << 20,
                   .max_held = 256 << 20,
                   .handshake_timeout_ms = 15000},
    };
    if (!has[TIGHT_LIMITS])
        return;
    settings->policy.limits.max_held_per_connection = 200 + below(random, 6000);
    settings->policy.limits.max_held = 200 + below(random, 12000);
}

static void trace_scenario(const struct scenario *scenario)
{
    for (unsigned i = 0; i < FEATURES; i++)
        if (scenario->has[i])
            TRACE("with %s", features[i].name);
    for (unsigned version = 0; version <= scenario->has[RELOADS]; version++) {
        for (unsigned i = 0; i < RULES; i++) {
            const struct rule *rule = &scenario->settings[version].rules[i];
            TRACE("policy %u, %s: %s, window %llu ms, id source %d, scope %u%s", version,
                  rule->exchange ? "events" : "the rest",
                  (const char *[]){"drop", "observe", "off"}[rule->mode],
                  (unsigned long long)rule->window_ms, rule->id.kind, rule->scope,
                  rule->drop_republishes ? ", republish drop" : "");
        }
    }
}

void scenario_draw(struct scenario *scenario, bool lockstep, struct random *random)
{
    bool *has = scenario->has;
    bool faults = !one_in(random, 3);
    scenario->calm = true;
    for (unsigned i = 0; i < FEATURES; i++) {
        has[i] = below(random, 100) < features[i].percent && (i < STALLS || faults);
        scenario->calm = scenario->calm && !(i >= STALLS && has[i]);
    }
    /* What these hold up, and for how long, depends on the size of each read or write. */
    scenario->lockstep = lockstep;
    has[SMALL_SOCKETS] = has[SMALL_SOCKETS] && !lockstep;
    has[TIGHT_LIMITS] = has[TIGHT_LIMITS] && !lockstep;
    has[AUDIT] = has[AUDIT] && !lockstep;
    /* A flood moves tens of megabytes, so few runs can afford one. */
    has[FLOOD] = !scenario->calm && !has[SMALL_SOCKETS] && !lockstep && one_in(random, 300);
    has[CONSUMERS] = has[CONSUMERS] || (has[REPUBLISHES] && has[FILTERED_QUEUES]);

    scenario->steps = 200 + below(random, one_in(random, 4) ? 2000 : 600);
    scenario->settle_odds = 10U << below(random, 5);
    scenario->replicas = has[SHARED] ? 1 + below(random, MAX_REPLICAS) : 1;
    scenario->clients = 1 + below(random, 3);
    scenario->channels = 1 + below(random, 3);
    scenario->ids = 1 + below(random, one_in(random, 3) ? 40 : 8);

    struct settings *first = &scenario->settings[0];
    struct settings *second = &scenario->settings[1];
    draw_rules(first->rules, has[ODD_RULES], random);
    draw_policy(first, has, random);
    *second = *first;
    draw_policy(second, has, random);
    for (unsigned i = 0; i < RULES && has[RELOADS]; i++)
        draw_changeable(&second->rules[i], true, random);
    if (has[RELOADS] && one_in(random, 2))
        second->policy.audit_exchange = NULL;
    if (has[RELOADS] && one_in(random, 3))
        first->policy.consume_queue_count = 0;
    trace_scenario(scenario);
}
