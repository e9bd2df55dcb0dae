# Prometheus alert rules. docs/monitoring.md says what to do about each.
groups:
  - name: amqp-dedup
    rules:
      - alert: AmqpDedupDown
        # By what the target used to serve, so that it works under any job name.
        expr: up == 0 and on (job, instance) last_over_time(amqp_dedup_build_info[1d])
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: AmqpDedupBrokerUnreachable
        expr: rate(amqp_dedup_upstream_failures_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing to reach a broker address."

      - alert: AmqpDedupDroppingNearlyEverything
        expr: |
          sum without (reason) (rate(amqp_dedup_dropped_total[5m]))
            > 9 * sum without (reason) (rate(amqp_dedup_forwarded_total[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} drops over 90% of publishes to "{{ $labels.exchange }}".

      - alert: AmqpDedupNoIds
        expr: |
          sum without (vhost, exchange, reason)
            (rate(amqp_dedup_forwarded_total{reason="no_id"}[30m])) > 0
          unless sum without (vhost, exchange, reason)
            (rate(amqp_dedup_forwarded_total{reason!~"no_id|off"}[30m])) > 0
          unless sum without (vhost, exchange) (rate(amqp_dedup_dropped_total[30m])) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "No publish through {{ $labels.instance }} has an id."

      - alert: AmqpDedupWindowCutShort
        expr: amqp_dedup_effective_window_seconds < amqp_dedup_window_seconds
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            --max-ids limits {{ $labels.instance }} to a window of {{ $value | humanizeDuration }}.

      - alert: AmqpDedupStoreFailing
        expr: amqp_dedup_store_failing == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} can't write its store."

      - alert: AmqpDedupStoreSetAside
        # It is counted at start, before the first scrape, where increase() can't see it.
        expr: |
          amqp_dedup_store_set_aside_total > 0
          unless amqp_dedup_store_set_aside_total == amqp_dedup_store_set_aside_total offset 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} set a damaged store aside and forgot its ids."

      - alert: AmqpDedupSharedStoreFailing
        expr: rate(amqp_dedup_shared_fallbacks_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is deciding without the shared store."

      - alert: AmqpDedupRefusingConnections
        expr: increase(amqp_dedup_connections_refused_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} turned clients away."

      - alert: AmqpDedupClosingConnections
        expr: rate(amqp_dedup_faults_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps closing connections: {{ $labels.cause }}."

      - alert: AmqpDedupTlsFailing
        expr: rate(amqp_dedup_tls_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "TLS handshakes keep failing at {{ $labels.instance }}."

      - alert: AmqpDedupReloadFailed
        expr: increase(amqp_dedup_config_reload_failures_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new settings and kept the old."

      - alert: AmqpDedupAuditFailing
        expr: increase(amqp_dedup_audit_failures_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Dropped copies from {{ $labels.instance }} are missing from the audit exchange."
