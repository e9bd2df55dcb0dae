apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 1
  selector:
    matchLabels:
      app: orders
  template:
    metadata:
      labels:
        app: orders
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: orders
          image: your-application
          env:
            - {name: AMQP_URL, value: "amqp://localhost:5672"}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
