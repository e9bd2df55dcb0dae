# Injects the amqp-dedup sidecar into every new pod labelled `amqp-dedup: enabled`, with no
# webhook. A pod annotation `amqp-dedup/NAME` sets the option --NAME. See docs/kubernetes.md.
#
# component/sidecar.yaml is the same sidecar, with the reasons. A test holds the two equal.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: amqp-dedup
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    objectSelector:
      matchLabels:
        amqp-dedup: enabled
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  matchConditions:
    - name: has-no-sidecar-yet
      expression: >-
        !(object.spec.?initContainers.orValue([]) + object.spec.containers)
          .exists(container, container.name == "amqp-dedup")
  variables:
    - name: image
      expression: '"amqp-dedup:dev"'
    - name: defaults
      expression: >-
        {
          "listen": "127.0.0.1:5672",
          "max-held": "64MiB",
          "max-ids": "1000000",
          "metrics": "0.0.0.0:9673"
        }
    - name: annotated
      expression: >-
        object.metadata.?annotations.orValue({}).transformMapEntry(
          key, value, key.startsWith("amqp-dedup/"),
          {string(key).replace("amqp-dedup/", "").lowerAscii().replace("_", "-"):
           string(value).trim()})
    - name: options
      expression: >-
        [variables.annotated,
         variables.defaults.transformMap(name, value, !(name in variables.annotated), value)
        ].transformMapEntry(index, options, options)
    - name: metricsPort
      expression: int(variables.options["metrics"].find("[0-9]+$"))
    # These take any text. The proxy refuses a bad value, and says why better than CEL can.
    - name: millionIds
      expression: (int("0" + variables.options["max-ids"].find("[0-9]+")) + 999999) / 1000000
    - name: memoryKi
      expression: (40 + 24 * variables.millionIds) * 1024
    - name: heldKi
      expression: >-
        int(double("0" + variables.options["max-held"].find("[0-9]+([.][0-9]+)?")) *
            {"": 0.001, "K": 1.0, "M": 1024.0, "G": 1048576.0}[
              variables.options["max-held"].upperAscii().find("[KMG]")])
  mutations:
    # The sidecar goes first, so that the pod's own init containers can publish through it. A volume
    # that the pod brings itself, such as a claim for the store, is kept.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.spec.initContainers) ? [] :
            [JSONPatch{op: "add", path: "/spec/initContainers", value: []}])
          + (has(object.spec.volumes) ? [] :
            [JSONPatch{op: "add", path: "/spec/volumes", value: []}])
          + [JSONPatch{op: "add", path: "/spec/initContainers/0", value: Object.spec.initContainers{
            name: "amqp-dedup",
            image: variables.image,
            restartPolicy: "Always",
            envFrom: [
              Object.spec.initContainers.envFrom{
                configMapRef: Object.spec.initContainers.envFrom.configMapRef{
                  name: "amqp-dedup", optional: "upstream" in variables.options}},
              Object.spec.initContainers.envFrom{
                secretRef: Object.spec.initContainers.envFrom.secretRef{
                  name: "amqp-dedup", optional: true}}
            ],
            env: variables.options.map(name,
              Object.spec.initContainers.env{
                name: "AMQP_DEDUP_" + name.upperAscii().replace("-", "_"),
                value: variables.options[name]}),
            ports: [
              Object.spec.initContainers.ports{
                name: "dedup-metrics", containerPort: variables.metricsPort}
            ],
            startupProbe: Object.spec.initContainers.startupProbe{
              httpGet: Object.spec.initContainers.startupProbe.httpGet{
                path: "/readyz", port: variables.metricsPort},
              periodSeconds: 1,
              failureThreshold: 120
            },
            readinessProbe: Object.spec.initContainers.readinessProbe{
              httpGet: Object.spec.initContainers.readinessProbe.httpGet{
                path: "/readyz", port: variables.metricsPort},
              timeoutSeconds: 5
            },
            livenessProbe: Object.spec.initContainers.livenessProbe{
              httpGet: Object.spec.initContainers.livenessProbe.httpGet{
                path: "/healthz", port: variables.metricsPort},
              timeoutSeconds: 5,
              failureThreshold: 6
            },
            resources: Object.spec.initContainers.resources{
              requests: {
                "cpu": "50m",
                "memory": string(variables.memoryKi) + "Ki",
                "ephemeral-storage": string(64 * variables.millionIds) + "Mi"
              },
              limits: {"memory": string(variables.memoryKi + variables.heldKi) + "Ki"}
            },
            securityContext: Object.spec.initContainers.securityContext{
              runAsNonRoot: true,
              runAsUser: 65532,
              runAsGroup: 65532,
              readOnlyRootFilesystem: true,
              allowPrivilegeEscalation: false,
              capabilities: Object.spec.initContainers.securityContext.capabilities{drop: ["ALL"]},
              seccompProfile: Object.spec.initContainers.securityContext.seccompProfile{
                type: "RuntimeDefault"}
            },
            terminationMessagePolicy: "FallbackToLogsOnError",
            volumeMounts: [
              Object.spec.initContainers.volumeMounts{name: "amqp-dedup", mountPath: "/data"},
              Object.spec.initContainers.volumeMounts{
                name: "amqp-dedup-files", mountPath: "/etc/amqp-dedup", readOnly: true}
            ]
          }}]
          + [
            Object.spec.volumes{name: "amqp-dedup", emptyDir: Object.spec.volumes.emptyDir{}},
            Object.spec.volumes{
              name: "amqp-dedup-files",
              projected: Object.spec.volumes.projected{sources: [
                Object.spec.volumes.projected.sources{
                  configMap: Object.spec.volumes.projected.sources.configMap{
                    name: "amqp-dedup-files", optional: true}},
                Object.spec.volumes.projected.sources{
                  secret: Object.spec.volumes.projected.sources.secret{
                    name: "amqp-dedup-files", optional: true}}
              ]}
            }
          ].filter(ours, !object.spec.?volumes.orValue([]).exists(own, own.name == ours.name))
           .map(volume, JSONPatch{op: "add", path: "/spec/volumes/-", value: volume})
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: amqp-dedup
spec:
  policyName: amqp-dedup
