# For `promtool test rules`. Each alert fires for instance a, only for it, and only at one of two times.
rule_files:
  - ../../deploy/monitoring/alerts.yaml

tests:
  - name: a proxy that stopped answering, but no other target
    interval: 1m
    input_series:
      - series: up{instance="a"}
        values: 1x5 0x30
      - series: amqp_dedup_build_info{instance="a",version="1"}
        values: 1x5 stale
      - series: up{instance="other"}
        values: 0x35
    alert_rule_test:
      - {alertname: AmqpDedupDown, eval_time: 7m}
      - alertname: AmqpDedupDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: a does not answer scrapes.

  - name: failures that go on, but not one alone
    interval: 1m
    input_series:
      - series: amqp_dedup_upstream_failures_total{instance="a"}
        values: 0+3x20
      - series: amqp_dedup_upstream_failures_total{instance="b"}
        values: 0 0 0 0 0 0 0 0 1x12
    alert_rule_test:
      - {alertname: AmqpDedupBrokerUnreachable, eval_time: 4m}
      - alertname: AmqpDedupBrokerUnreachable
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: a keeps failing to reach a broker address.

  - name: one id for everything, but not every message sent twice
    interval: 1m
    input_series:
      - series: amqp_dedup_dropped_total{instance="a",exchange="orders"}
        values: 0+100x30
      - series: amqp_dedup_forwarded_total{instance="a",exchange="orders",reason="first"}
        values: 0+1x30
      - series: amqp_dedup_dropped_total{instance="a",exchange="twice"}
        values: 0+100x30
      - series: amqp_dedup_forwarded_total{instance="a",exchange="twice",reason="first"}
        values: 0+100x30
    alert_rule_test:
      - {alertname: AmqpDedupDroppingNearlyEverything, eval_time: 10m}
      - alertname: AmqpDedupDroppingNearlyEverything
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning, exchange: orders}
            exp_annotations:
              summary: a drops over 90% of publishes to "orders".

  - name: no id at all, but not a mix, nor an idle proxy
    interval: 1m
    input_series:
      - series: amqp_dedup_forwarded_total{instance="a",reason="no_id"}
        values: 0+50x90
      - series: amqp_dedup_forwarded_total{instance="a",reason="first"}
        values: 0x90
      - series: amqp_dedup_forwarded_total{instance="b",reason="no_id"}
        values: 0+50x90
      - series: amqp_dedup_forwarded_total{instance="b",reason="first"}
        values: 0+1x90
      - series: amqp_dedup_forwarded_total{instance="c",reason="no_id"}
        values: 7x90
      - series: amqp_dedup_forwarded_total{instance="d",reason="no_id"}
        values: 0+50x90
      - series: amqp_dedup_dropped_total{instance="d"}
        values: 0+1x90
    alert_rule_test:
      - {alertname: AmqpDedupNoIds, eval_time: 50m}
      - alertname: AmqpDedupNoIds
        eval_time: 70m
        exp_alerts:
          - exp_labels: {instance: a, severity: info}
            exp_annotations:
              summary: No publish through a has an id.

  - name: a short window, but not a whole one
    interval: 1m
    input_series:
      - series: amqp_dedup_window_seconds{instance="a"}
        values: 600x20
      - series: amqp_dedup_effective_window_seconds{instance="a"}
        values: 90x20
      - series: amqp_dedup_window_seconds{instance="b"}
        values: 600x20
      - series: amqp_dedup_effective_window_seconds{instance="b"}
        values: 600x20
    alert_rule_test:
      - {alertname: AmqpDedupWindowCutShort, eval_time: 5m}
      - alertname: AmqpDedupWindowCutShort
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: --max-ids limits a to a window of 1m 30s.

  - name: a failing store
    interval: 1m
    input_series:
      - series: amqp_dedup_store_failing{instance="a"}
        values: 1x10
      - series: amqp_dedup_store_failing{instance="b"}
        values: 0x10
    alert_rule_test:
      - {alertname: AmqpDedupStoreFailing, eval_time: 1m}
      - alertname: AmqpDedupStoreFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: a can't write its store.

  - name: a count that is 1 from the first scrape, for half an hour
    interval: 1m
    input_series:
      - series: amqp_dedup_store_set_aside_total{instance="a"}
        values: 1x60
      - series: amqp_dedup_store_set_aside_total{instance="b"}
        values: 0x60
    alert_rule_test:
      - {alertname: AmqpDedupStoreSetAside, eval_time: 40m}
      - alertname: AmqpDedupStoreSetAside
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: a set a damaged store aside and forgot its ids.

  - name: fallbacks that go on, but not a short outage
    interval: 1m
    input_series:
      - series: amqp_dedup_shared_fallbacks_total{instance="a"}
        values: 0+10x20
      - series: amqp_dedup_shared_fallbacks_total{instance="b"}
        values: 0 0 0 0 0 0 0 0 500x12
    alert_rule_test:
      - {alertname: AmqpDedupSharedStoreFailing, eval_time: 4m}
      - alertname: AmqpDedupSharedStoreFailing
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: a is deciding without the shared store.

  - name: one refusal, for ten minutes
    interval: 1m
    input_series:
      - series: amqp_dedup_connections_refused_total{instance="a"}
        values: 0 0 1x30
    alert_rule_test:
      - {alertname: AmqpDedupRefusingConnections, eval_time: 20m}
      - alertname: AmqpDedupRefusingConnections
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: a turned clients away.

  - name: a cause that goes on, but not a stray client
    interval: 1m
    input_series:
      - series: amqp_dedup_faults_total{instance="a",cause="held_limit"}
        values: 0+1x20
      - series: amqp_dedup_faults_total{instance="a",cause="protocol"}
        values: 0x12 1x7
    alert_rule_test:
      - {alertname: AmqpDedupClosingConnections, eval_time: 5m}
      - alertname: AmqpDedupClosingConnections
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning, cause: held_limit}
            exp_annotations:
              summary: 'a keeps closing connections: held_limit.'

  - name: failures that go on, but not one alone
    interval: 1m
    input_series:
      - series: amqp_dedup_tls_failures_total{instance="a"}
        values: 0+1x20
      - series: amqp_dedup_tls_failures_total{instance="b"}
        values: 0x12 1x7
    alert_rule_test:
      - {alertname: AmqpDedupTlsFailing, eval_time: 5m}
      - alertname: AmqpDedupTlsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: TLS handshakes keep failing at a.

  - name: one bad reload, for half an hour
    interval: 1m
    input_series:
      - series: amqp_dedup_config_reload_failures_total{instance="a"}
        values: 0 0 1x60
    alert_rule_test:
      - {alertname: AmqpDedupReloadFailed, eval_time: 40m}
      - alertname: AmqpDedupReloadFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: a refused its new settings and kept the old.

  - name: one lost copy, for ten minutes
    interval: 1m
    input_series:
      - series: amqp_dedup_audit_failures_total{instance="a"}
        values: 0 0 1x30
    alert_rule_test:
      - {alertname: AmqpDedupAuditFailing, eval_time: 20m}
      - alertname: AmqpDedupAuditFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: Dropped copies from a are missing from the audit exchange.
