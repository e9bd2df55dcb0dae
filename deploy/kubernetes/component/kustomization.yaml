# Adds the amqp-dedup sidecar to the workloads of the kustomization that lists this folder under
# `components`, except those labelled `amqp-dedup: disabled`. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - path: sidecar.yaml
    target:
      kind: Deployment|StatefulSet|DaemonSet|Job
      labelSelector: amqp-dedup!=disabled
