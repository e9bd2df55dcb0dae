# A StatefulSet whose sidecar keeps its store on a claim, so the window outlives the pod.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - statefulset.yaml

components:
  - ../../component

configMapGenerator:
  - name: amqp-dedup
    literals:
      - AMQP_DEDUP_UPSTREAM=amqp://rabbitmq:5672
      - AMQP_DEDUP_WINDOW=1h
