/* The metrics in Prometheus's text format. */
#include "proxy/ops/escape.h"
#include "proxy/ops/memory.h"
#include "proxy/ops/metrics.h"

#include <inttypes.h>

#define MAX_LABEL (2 * (size_t)ESCAPED_SIZE(NAME_MAX_BYTES))

/* A table's rows with their labels, which are spelled once for all the metrics that use them. */
struct labelled_rows {
    size_t count;
    const struct tally_row *rows[TALLY_MAX_ROWS + 1];
    char *labels[TALLY_MAX_ROWS + 1];
};

static char *append_label_value(char *out, const struct name *name)
{
    char spelling[ESCAPED_SIZE(NAME_MAX_BYTES)];
    escape(name_text(name), spelling, sizeof spelling);
    *out++ = '"';
    for (const char *at = spelling; *at != '\0'; at++) {
        if (*at == '"' || *at == '\\')
            *out++ = '\\';
        *out++ = *at;
    }
    return stpcpy(out, "\"");
}

static void add_row(struct labelled_rows *labelled, const struct tally_row *row,
                    const char *name_label, const char *more)
{
    char labels[2 * MAX_LABEL + 64];
    char *end = append_label_value(stpcpy(labels, "vhost="), &row->vhost);
    stpcpy(append_label_value(stpcpy(end, name_label), &row->name), more);
    labelled->rows[labelled->count] = row;
    labelled->labels[labelled->count++] = allocated(strdup(labels));
}

static void label_rows(struct labelled_rows *labelled, const struct tally_table *table,
                       const char *name_label)
{
    labelled->count = 0;
    for (size_t i = 0; i < table->row_count; i++)
        add_row(labelled, table->rows[i], name_label, "");
    /* A label of its own, because any value of the other two could be a real name. */
    if (table->row_count == TALLY_MAX_ROWS)
        add_row(labelled, &table->overflow, name_label, ",overflow=\"true\"");
}

static void free_labels(struct labelled_rows *labelled)
{
    for (size_t i = 0; i < labelled->count; i++)
        free(labelled->labels[i]);
}

static void write_rows(struct evbuffer *out, const struct metric *metric,
                       const struct labelled_rows *labelled)
{
    for (size_t i = 0; i < labelled->count; i++) {
        const void *field = (const char *)labelled->rows[i] + metric->offset;
        evbuffer_add_printf(out, METRIC_PREFIX "%s{%s} %" PRIu64 "\n", metric->name,
                            labelled->labels[i], *(const uint64_t *)field);
    }
}

/* Most rows use one or two of the reasons, so the others get no series. */
static void write_reasons(struct evbuffer *out, const struct metric *metric,
                          const struct labelled_rows *labelled)
{
    for (size_t i = 0; i < labelled->count; i++) {
        const uint64_t *counts = labelled->rows[i]->forwarded;
        for (size_t reason = 0; reason < REASONS; reason++)
            if (counts[reason] > 0)
                evbuffer_add_printf(out, METRIC_PREFIX "%s{%s,reason=\"%s\"} %" PRIu64 "\n",
                                    metric->name, labelled->labels[i], reason_names[reason],
                                    counts[reason]);
    }
}

static void write_ages(struct evbuffer *out, const char *name, const struct tally *tally)
{
    uint64_t count = 0;
    for (size_t i = 0; i < TALLY_AGE_BUCKETS; i++) {
        count += tally->ages[i];
        evbuffer_add_printf(out, METRIC_PREFIX "%s_bucket{le=\"%.15g\"} %" PRIu64 "\n", name,
                            (double)tally_age_bounds_ms[i] / 1000, count);
    }
    count += tally->ages[TALLY_AGE_BUCKETS];
    evbuffer_add_printf(out, METRIC_PREFIX "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    evbuffer_add_printf(out, METRIC_PREFIX "%s_sum %.15g\n", name,
                        (double)tally->age_sum_ms / 1000);
    evbuffer_add_printf(out, METRIC_PREFIX "%s_count %" PRIu64 "\n", name, count);
}

static void write_samples(struct evbuffer *out, const struct metric *metric,
                          const struct snapshot *snapshot, const struct labelled_rows *exchanges,
                          const struct labelled_rows *queues)
{
    const char *name = metric->name;
    switch (metric->shape) {
    case METRIC_NUMBER:
    case METRIC_FLAG:
        evbuffer_add_printf(out, METRIC_PREFIX "%s %" PRIu64 "\n", name,
                            metric_value(metric, snapshot));
        break;
    case METRIC_MILLISECONDS:
        evbuffer_add_printf(out, METRIC_PREFIX "%s %.15g\n", name,
                            (double)metric_value(metric, snapshot) / 1000);
        break;
    case METRIC_BY_EXCHANGE:
    case METRIC_BY_QUEUE:
        write_rows(out, metric, metric->shape == METRIC_BY_QUEUE ? queues : exchanges);
        break;
    case METRIC_BY_EXCHANGE_AND_REASON:
    case METRIC_BY_QUEUE_AND_REASON:
        write_reasons(out, metric,
                      metric->shape == METRIC_BY_QUEUE_AND_REASON ? queues : exchanges);
        break;
    case METRIC_BY_FAULT:
        for (size_t i = 0; i < FAULTS; i++)
            evbuffer_add_printf(out, METRIC_PREFIX "%s{cause=\"%s\"} %" PRIu64 "\n", name,
                                fault_names[i], snapshot->tally.faults[i]);
        break;
    case METRIC_AGES:
        write_ages(out, name, &snapshot->tally);
        break;
    case METRIC_VERSION:
        evbuffer_add_printf(out, METRIC_PREFIX "%s{version=\"" AMQP_DEDUP_VERSION "\"} 1\n", name);
        break;
    }
}

void metrics_write_text(const struct snapshot *snapshot, struct evbuffer *out)
{
    struct labelled_rows exchanges;
    struct labelled_rows queues;
    label_rows(&exchanges, &snapshot->tally.exchanges, ",exchange=");
    label_rows(&queues, &snapshot->tally.queues, ",queue=");
    for (const struct metric *metric = metrics; metric < metrics + metric_count; metric++) {
        if (!metric_applies(metric, snapshot))
            continue;
        evbuffer_add_printf(out, "# HELP " METRIC_PREFIX "%s %s\n", metric->name, metric->help);
        evbuffer_add_printf(out, "# TYPE " METRIC_PREFIX "%s %s\n", metric->name,
                            metric_type(metric));
        write_samples(out, metric, snapshot, &exchanges, &queues);
    }
    free_labels(&exchanges);
    free_labels(&queues);
}
