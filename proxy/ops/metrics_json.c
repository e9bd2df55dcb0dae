/* The metrics as the stats command shows them: totals, then each exchange and queue. */
#include "proxy/ops/escape.h"
#include "proxy/ops/metrics.h"

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static uint64_t row_value(const struct metric *metric, const struct tally_row *row)
{
    if (metric->shape == METRIC_BY_EXCHANGE || metric->shape == METRIC_BY_QUEUE)
        return *(const uint64_t *)((const char *)row + metric->offset);
    uint64_t sum = 0;
    for (size_t reason = 0; reason < REASONS; reason++)
        sum += row->forwarded[reason];
    return sum;
}

static json_t *table_total(const struct metric *metric, const struct tally_table *table)
{
    uint64_t sum = row_value(metric, &table->overflow);
    for (size_t i = 0; i < table->row_count; i++)
        sum += row_value(metric, table->rows[i]);
    return count(sum);
}

static json_t *counts_by_name(const uint64_t *counts, const char *const *names, size_t size)
{
    json_t *object = json_object();
    for (size_t i = 0; i < size; i++)
        if (counts[i] > 0)
            json_object_set_new(object, names[i], count(counts[i]));
    return object;
}

/* NULL for the histogram, which only /metrics shows. */
static json_t *total(const struct metric *metric, const struct snapshot *snapshot)
{
    switch (metric->shape) {
    case METRIC_NUMBER:
    case METRIC_FLAG:
        return count(metric_value(metric, snapshot));
    case METRIC_MILLISECONDS:
        return json_real((double)metric_value(metric, snapshot) / 1000);
    case METRIC_BY_EXCHANGE:
    case METRIC_BY_EXCHANGE_AND_REASON:
        return table_total(metric, &snapshot->tally.exchanges);
    case METRIC_BY_QUEUE:
    case METRIC_BY_QUEUE_AND_REASON:
        return table_total(metric, &snapshot->tally.queues);
    case METRIC_BY_FAULT:
        return counts_by_name(snapshot->tally.faults, fault_names, FAULTS);
    case METRIC_VERSION:
        return json_pack("{ss}", "version", AMQP_DEDUP_VERSION);
    case METRIC_AGES:
        break;
    }
    return NULL;
}

static json_t *list_rows(const struct tally_table *table, const char *name_key)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < table->row_count; i++) {
        const struct tally_row *row = table->rows[i];
        json_array_append_new(
            rows, json_pack("{so so so so so}", "vhost", escape_to_json(name_text(&row->vhost)),
                            name_key, escape_to_json(name_text(&row->name)), "dropped",
                            count(row->dropped), "would_drop", count(row->would_drop), "forwarded",
                            counts_by_name(row->forwarded, reason_names, REASONS)));
    }
    return rows;
}

json_t *metrics_to_json(const struct snapshot *snapshot)
{
    json_t *stats = json_object();
    for (const struct metric *metric = metrics; metric < metrics + metric_count; metric++) {
        json_t *value = metric_applies(metric, snapshot) ? total(metric, snapshot) : NULL;
        if (value != NULL)
            json_object_set_new(stats, metric->name, value);
    }
    json_object_set_new(stats, "exchanges", list_rows(&snapshot->tally.exchanges, "exchange"));
    json_object_set_new(stats, "queues", list_rows(&snapshot->tally.queues, "queue"));
    return stats;
}
