apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: billing
spec:
  serviceName: billing
  replicas: 1
  selector:
    matchLabels:
      app: billing
  template:
    metadata:
      labels:
        app: billing
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        # A new claim belongs to root. Any group here lets the sidecar write to it.
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: billing
          image: your-application
          env:
            - {name: AMQP_URL, value: "amqp://localhost:5672"}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
  volumeClaimTemplates:
    # Under this name, it takes the place of the sidecar's emptyDir.
    - metadata:
        name: amqp-dedup
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 1Gi
---
apiVersion: v1
kind: Service
metadata:
  name: billing
spec:
  clusterIP: None
  selector:
    app: billing
