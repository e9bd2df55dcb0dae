#include "proxy/ops/journal.h"

#include "proxy/ops/clock.h"
#include "proxy/ops/escape.h"
#include "proxy/ops/header_exchanges.h"
#include "proxy/ops/memory.h"

#include <event2/event.h>
#include <inttypes.h>
#include <stdio.h>

#define ID_WATCH_INTERVAL_MS 1000

static const char *drop_message(const struct drop *drop)
{
    if (drop->queue.size > 0)
        return drop->observed ? "would skip a repeated delivery" : "skipped a repeated delivery";
    return drop->observed ? "would drop a duplicate" : "dropped a duplicate";
}

static void on_dropped(void *context, const struct drop *drop)
{
    struct journal *journal = context;
    drops_add(journal->drops, drop);
    if (!log_due(&journal->drop_lines, LOG_LEVEL_INFO))
        return;
    struct past_drop newest = drops_get(journal->drops, 0);
    log_fields(&journal->drop_lines, LOG_LEVEL_INFO, drop_message(drop), drop_to_json(&newest));
}

static void on_address_used(void *context, const struct address *address)
{
    struct journal *journal = context;
    address_book_add(journal->addresses, address);
}

static void on_header_exchange_learned(void *context, struct store_key key)
{
    const struct journal *journal = context;
    header_exchanges_append(journal->header_exchanges_path, key);
}

/* Each kind has its own limit, so that a port scanner can't hide a real client's trouble. */
static void on_fault(void *context, const char *client, enum fault fault, const char *cause)
{
    struct journal *journal = context;
    if (log_due(&journal->fault_lines[fault], LOG_LEVEL_WARNING))
        log_fields(&journal->fault_lines[fault], LOG_LEVEL_WARNING, cause,
                   json_pack("{so ss}", "client", escape_to_json(text_of(client)), "fault",
                             fault_names[fault]));
}

static void on_audit_failed(void *context, struct text reply)
{
    (void)context;
    char spelling[ESCAPED_SIZE(NAME_MAX_BYTES)];
    escape(reply, spelling, sizeof spelling);
    log_line(LOG_LEVEL_WARNING, "can't copy a dropped publish to the audit exchange: %s", spelling);
}

struct engine_hooks journal_hooks(struct journal *journal)
{
    return (struct engine_hooks){.dropped = on_dropped,
                                 .address_used = on_address_used,
                                 .header_exchange_learned = on_header_exchange_learned,
                                 .fault = on_fault,
                                 .audit_failed = on_audit_failed,
                                 .context = journal};
}

static void on_id_watch(evutil_socket_t socket, short what, void *context)
{
    (void)socket, (void)what;
    struct journal *journal = context;
    const struct tally_table *table = &engine_tally(journal->engine)->exchanges;
    uint64_t without_id = 0;
    uint64_t with_id = 0;
    for (size_t i = 0; i <= table->row_count; i++) {
        const struct tally_row *row = i < table->row_count ? table->rows[i] : &table->overflow;
        without_id += row->forwarded[REASON_NO_ID];
        with_id += row->dropped + row->would_drop + row->forwarded[REASON_FIRST] +
                   row->forwarded[REASON_REPUBLISH];
    }
    if (with_id == 0 && without_id < PUBLISHES_BEFORE_NO_ID_WARNING)
        return;
    event_del(journal->id_watch);
    if (with_id == 0)
        log_line(LOG_LEVEL_WARNING,
                 "no ids in %" PRIu64 " publishes, so nothing is deduplicated: have the publisher "
                 "set message-id, or name another source with --id",
                 without_id);
}

void journal_watch_for_ids(struct journal *journal, const struct engine *engine)
{
    struct timeval interval = clock_interval(ID_WATCH_INTERVAL_MS);
    journal->engine = engine;
    event_add(journal->id_watch, &interval);
}

void journal_store_notice(void *context, enum store_severity severity, const char *text)
{
    (void)context;
    static const enum log_level levels[] = {[STORE_INFO] = LOG_LEVEL_INFO,
                                            [STORE_WARNING] = LOG_LEVEL_WARNING,
                                            [STORE_ERROR] = LOG_LEVEL_ERROR};
    log_line(levels[severity], "%s", text);
}

struct journal *journal_open(struct event_base *events, const char *directory)
{
    struct journal *journal = allocate(sizeof *journal);
    journal->drops = drops_new();
    journal->header_exchanges_path = header_exchanges_path(directory);
    journal->addresses = address_book_open(events, directory);
    journal->id_watch = allocated(event_new(events, -1, EV_PERSIST, on_id_watch, journal));
    return journal;
}

void journal_close(struct journal *journal)
{
    if (journal == NULL)
        return;
    event_free(journal->id_watch);
    address_book_close(journal->addresses);
    drops_free(journal->drops);
    free(journal->header_exchanges_path);
    free(journal);
}
