apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  replicas: 3
  selector:
    matchLabels:
      app: checkout
  template:
    metadata:
      labels:
        app: checkout
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: checkout
          image: your-application
          env:
            - {name: AMQP_URL, value: "amqp://localhost:5672"}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
