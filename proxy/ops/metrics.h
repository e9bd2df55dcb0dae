/* The table of metrics, and its two renderings. */
#ifndef PROXY_OPS_METRICS_H
#define PROXY_OPS_METRICS_H

#include "proxy/ops/snapshot.h"

#include <event2/buffer.h>
#include <jansson.h>

#define METRIC_PREFIX "amqp_dedup_"

enum metric_shape {
    /* One value, at `offset` in struct snapshot. */
    METRIC_NUMBER,
    METRIC_MILLISECONDS, /* reported as seconds */
    METRIC_FLAG,
    /* A value for each row of a tally table, at `offset` in struct tally_row. */
    METRIC_BY_EXCHANGE,
    METRIC_BY_QUEUE,
    /* The rows' forwarded counts. */
    METRIC_BY_EXCHANGE_AND_REASON,
    METRIC_BY_QUEUE_AND_REASON,
    METRIC_BY_FAULT,
    METRIC_AGES,
    METRIC_VERSION
};

struct metric {
    const char *name; /* without the prefix; a counter's ends in _total */
    enum metric_shape shape;
    size_t offset;
    const char *help;
};

extern const struct metric metrics[];
extern const size_t metric_count;

const char *metric_type(const struct metric *metric);

/* The shared store's metrics exist only when there is one. */
bool metric_applies(const struct metric *metric, const struct snapshot *snapshot);

/* For the shapes with one value. */
uint64_t metric_value(const struct metric *metric, const struct snapshot *snapshot);

/* Prometheus's text format. */
void metrics_write_text(const struct snapshot *snapshot, struct evbuffer *out);

/* For the stats command. */
json_t *metrics_to_json(const struct snapshot *snapshot);

#endif
