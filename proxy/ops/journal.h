/* What becomes of the core's events: log lines, and the memory that the admin commands draw on. */
#ifndef PROXY_OPS_JOURNAL_H
#define PROXY_OPS_JOURNAL_H

#include "proxy/ops/address_book.h"
#include "proxy/ops/drops.h"
#include "proxy/ops/log.h"
#include "store/local.h"

/* This many publishes with no id, and none with one, earn a warning. */
#define PUBLISHES_BEFORE_NO_ID_WARNING 100

struct journal {
    struct drops *drops;
    struct address_book *addresses;
    char *header_exchanges_path;
    struct log_limit drop_lines;
    struct log_limit fault_lines[FAULTS];
    const struct engine *engine;
    struct event *id_watch;
};

struct journal *journal_open(struct event_base *events, const char *directory);
void journal_close(struct journal *journal);

struct engine_hooks journal_hooks(struct journal *journal);

/* Warns once if the engine gets busy and has seen no id at all. */
void journal_watch_for_ids(struct journal *journal, const struct engine *engine);

/* Logs a notice from either store. It takes no context. */
store_notice_fn journal_store_notice;

#endif
