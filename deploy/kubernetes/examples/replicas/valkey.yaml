# A Valkey that keeps nothing on disk. While it is away each sidecar goes on with its own window,
# and after a restart the ids are known only to the sidecars that saw them.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: valkey
  labels:
    amqp-dedup: disabled
spec:
  replicas: 1
  # Two at once would split the window.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app: valkey
  template:
    metadata:
      labels:
        app: valkey
    spec:
      containers:
        - name: valkey
          image: valkey/valkey:8
          command: [valkey-server]
          args:
            - --requirepass
            - $(PASSWORD)
            - --save
            - ""
            - --maxmemory
            - 384mb
            # Evicting could lose the mark that keeps a deliberate retry from being skipped.
            - --maxmemory-policy
            - noeviction
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: amqp-dedup, key: AMQP_DEDUP_SHARED_STORE_PASSWORD}
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: valkey}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: valkey
spec:
  selector:
    app: valkey
  ports:
    - {name: valkey, port: 6379}
