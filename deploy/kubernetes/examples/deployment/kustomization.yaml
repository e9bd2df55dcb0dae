# A Deployment with the sidecar in observe mode. Its store lasts as long as the pod.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml

components:
  - ../../component

# The generated name ends in a hash of the settings, so changing one rolls the pods.
configMapGenerator:
  - name: amqp-dedup
    literals:
      - AMQP_DEDUP_UPSTREAM=amqp://rabbitmq:5672
      - AMQP_DEDUP_MODE=observe
      - AMQP_DEDUP_WINDOW=10m
