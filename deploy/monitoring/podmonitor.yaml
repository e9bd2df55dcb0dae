# For the Prometheus Operator: scrapes every sidecar, in any namespace.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: amqp-dedup
spec:
  namespaceSelector:
    any: true
  selector:
    matchLabels:
      amqp-dedup: enabled
  podMetricsEndpoints:
    - port: dedup-metrics
      path: /metrics
      interval: 30s
