# ../policy.yaml injects the same sidecar. A test holds the two equal.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any # the target in kustomization.yaml picks the kinds and names
spec:
  template:
    metadata:
      labels:
        amqp-dedup: enabled
    spec:
      initContainers:
        - name: amqp-dedup
          image: amqp-dedup:dev
          # A native sidecar: ready before the application starts, stopped after it has exited.
          restartPolicy: Always
          envFrom:
            # Required, since it names the broker in AMQP_DEDUP_UPSTREAM.
            - configMapRef: {name: amqp-dedup, optional: false}
            - secretRef: {name: amqp-dedup, optional: true}
          env:
            - {name: AMQP_DEDUP_LISTEN, value: "127.0.0.1:5672"}
            # These two are here, where they beat the ConfigMap, because `resources` follow them.
            - {name: AMQP_DEDUP_MAX_HELD, value: 64MiB}
            - {name: AMQP_DEDUP_MAX_IDS, value: "1000000"}
            # The kubelet and Prometheus come to the pod's address.
            - {name: AMQP_DEDUP_METRICS, value: "0.0.0.0:9673"}
          ports:
            - {name: dedup-metrics, containerPort: 9673}
          startupProbe:
            httpGet: {path: /readyz, port: 9673}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: 9673}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: 9673}
            timeoutSeconds: 5
            failureThreshold: 6
          # No limit on CPU or disk: one would stall the application, the other evict it.
          resources:
            requests:
              cpu: 50m
              memory: 64Mi # 40Mi, and 24Mi a million ids
              ephemeral-storage: 64Mi # 32Mi a million ids, twice: a damaged file is kept aside
            limits:
              memory: 128Mi # the request, and AMQP_DEDUP_MAX_HELD
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: amqp-dedup, mountPath: /data}
            - {name: amqp-dedup-files, mountPath: /etc/amqp-dedup, readOnly: true}
      volumes:
        # A StatefulSet's claim template of the same name takes its place.
        - name: amqp-dedup
          emptyDir: {}
        # For certificates and a --config file.
        - name: amqp-dedup-files
          projected:
            sources:
              - configMap: {name: amqp-dedup-files, optional: true}
              - secret: {name: amqp-dedup-files, optional: true}
