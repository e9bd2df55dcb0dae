#include "proxy/ops/metrics.h"

#include "proxy/ops/memory.h"

#define AT(member) offsetof(struct snapshot, member)
#define IN_ROW(member) offsetof(struct tally_row, member)

const struct metric metrics[] = {
    {"dropped_total", METRIC_BY_EXCHANGE, IN_ROW(dropped), "Duplicate publishes dropped."},
    {"dropped_bytes_total", METRIC_BY_EXCHANGE, IN_ROW(dropped_bytes),
     "Body bytes of the publishes dropped."},
    {"would_drop_total", METRIC_BY_EXCHANGE, IN_ROW(would_drop),
     "Duplicate publishes that observe mode forwarded."},
    {"forwarded_total", METRIC_BY_EXCHANGE_AND_REASON, 0, "Publishes sent to the broker."},
    {"duplicate_age_seconds", METRIC_AGES, 0,
     "Age of the first copy when a duplicate publish came."},
    {"waits_total", METRIC_NUMBER, AT(tally.waits), "Copies that waited for an earlier one."},
    {"unconfirmed_total", METRIC_NUMBER, AT(tally.unconfirmed),
     "First copies that were nacked, returned, rolled back or cut off."},
    {"pending_ids", METRIC_NUMBER, AT(tally.claims_now), "Ids whose first copy is unsettled."},
    {"held_bytes", METRIC_NUMBER, AT(tally.held_bytes_now), "Memory held for messages that wait."},
    {"audited_total", METRIC_NUMBER, AT(tally.audited),
     "Dropped publishes copied to the audit exchange."},
    {"audit_failures_total", METRIC_NUMBER, AT(tally.audit_failures),
     "Failures to copy a dropped publish to the audit exchange."},

    {"received_total", METRIC_NUMBER, AT(tally.received),
     "Deliveries whose id was marked as received."},
    {"deliveries_skipped_total", METRIC_BY_QUEUE, IN_ROW(dropped),
     "Repeated deliveries that the proxy acked and kept from the application."},
    {"deliveries_would_skip_total", METRIC_BY_QUEUE, IN_ROW(would_drop),
     "Repeated deliveries that observe mode handed over."},
    {"deliveries_forwarded_total", METRIC_BY_QUEUE_AND_REASON, 0,
     "Deliveries from filtered queues that were handed to the application."},

    {"connections", METRIC_NUMBER, AT(tally.connections_now), "Open client connections."},
    {"connections_total", METRIC_NUMBER, AT(tally.connections),
     "Client connections that sent an AMQP header."},
    {"connections_refused_total", METRIC_NUMBER, AT(server.refused),
     "Clients turned away at the connection limit, or for lack of file descriptors."},
    {"passthrough_connections_total", METRIC_NUMBER, AT(tally.passed_through),
     "Connections in another AMQP version, passed through with no deduplication."},
    {"blocked_connections", METRIC_NUMBER, AT(tally.blocked_now),
     "Connections that the broker has blocked."},
    {"faults_total", METRIC_BY_FAULT, 0, "Connections and channels that the proxy closed."},
    {"upstream_failures_total", METRIC_NUMBER, AT(server.upstream_failures),
     "Failed attempts to reach a broker address."},
    {"tls_failures_total", METRIC_NUMBER, AT(server.tls_failures),
     "Failed TLS handshakes, on either side."},

    {"ids", METRIC_NUMBER, AT(store.ids), "Records in the local store."},
    {"max_ids", METRIC_NUMBER, AT(store.max_ids), "The most records that the local store keeps."},
    {"store_bytes", METRIC_NUMBER, AT(store.file_bytes), "Size of the store's file."},
    {"index_bytes", METRIC_NUMBER, AT(store.index_bytes), "Memory used by the store's index."},
    {"window_seconds", METRIC_MILLISECONDS, AT(window_ms), "The longest configured window."},
    {"effective_window_seconds", METRIC_MILLISECONDS, AT(store.effective_window_ms),
     "The window in force, which is shorter while the store is full."},
    {"evicted_total", METRIC_NUMBER, AT(store.evicted),
     "Records removed early because the store was full."},
    {"store_errors_total", METRIC_NUMBER, AT(store.write_errors), "Failed writes to the store."},
    {"store_failing", METRIC_FLAG, AT(store.failing), "1 while the store can't be written."},
    {"store_set_aside_total", METRIC_NUMBER, AT(store.set_aside),
     "Damaged store files moved out of the way."},

    {"shared_up", METRIC_FLAG, AT(shared.available), "1 while the shared store is usable."},
    {"shared_commands_total", METRIC_NUMBER, AT(shared.commands),
     "Commands sent to the shared store."},
    {"shared_errors_total", METRIC_NUMBER, AT(shared.errors),
     "Timeouts, lost connections and error replies of the shared store."},
    {"shared_fallbacks_total", METRIC_NUMBER, AT(shared.fallbacks),
     "Decisions left to the local window."},
    {"shared_takeovers_total", METRIC_NUMBER, AT(shared.takeovers),
     "Claims taken over from a replica whose lease ran out."},
    {"shared_redirects_total", METRIC_NUMBER, AT(shared.redirects),
     "Redis Cluster redirects followed."},

    {"config_reload_failures_total", METRIC_NUMBER, AT(reload_failures),
     "Reloads that were refused, leaving the old settings in force."},
    {"build_info", METRIC_VERSION, 0, "Always 1, with the version as a label."},
};

const size_t metric_count = COUNT_OF(metrics);

const char *metric_type(const struct metric *metric)
{
    if (metric->shape == METRIC_AGES)
        return "histogram";
    return strstr(metric->name, "_total") != NULL ? "counter" : "gauge";
}

bool metric_applies(const struct metric *metric, const struct snapshot *snapshot)
{
    return snapshot->has_shared_store || !text_starts_with(text_of(metric->name), "shared_");
}

uint64_t metric_value(const struct metric *metric, const struct snapshot *snapshot)
{
    const void *field = (const char *)snapshot + metric->offset;
    return metric->shape == METRIC_FLAG ? *(const bool *)field : *(const uint64_t *)field;
}
