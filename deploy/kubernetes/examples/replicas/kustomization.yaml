# Three replicas with one window, kept in Valkey. First make the password that both sides read:
#
#   kubectl create secret generic amqp-dedup \
#     --from-literal=AMQP_DEDUP_SHARED_STORE_PASSWORD="$(openssl rand -hex 24)"
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - valkey.yaml

components:
  - ../../component

configMapGenerator:
  - name: amqp-dedup
    literals:
      - AMQP_DEDUP_UPSTREAM=amqp://rabbitmq:5672
      - AMQP_DEDUP_SHARED_STORE=redis://valkey:6379
      - "AMQP_DEDUP_SHARED_STORE_PREFIX=checkout:"
