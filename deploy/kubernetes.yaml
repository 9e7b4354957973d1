# One broker with its volume. It needs an image, and the secret leveret-admin: see
# docs/installing.md.
apiVersion: v1
kind: Service
metadata:
  name: leveret
spec:
  selector:
    app.kubernetes.io/name: leveret
  ports:
    - {name: amqp, port: 5672, targetPort: amqp}
    - {name: http, port: 15672, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: leveret
spec:
  # There is no replication: a second pod would be another broker behind the same name.
  replicas: 1
  serviceName: leveret
  selector:
    matchLabels:
      app.kubernetes.io/name: leveret
  template:
    metadata:
      labels:
        app.kubernetes.io/name: leveret
    spec:
      automountServiceAccountToken: false
      # The broker exits within 10 s.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: leveret
          image: registry.example/leveret:1 # your build of the Dockerfile
          env:
            - {name: LEVERET_FIRST_PASSWORD_FILE, value: /run/secrets/leveret/password}
            - {name: LEVERET_LOG_FORMAT, value: json}
            # For commands that are run with kubectl exec.
            - {name: LEVERET_USER, value: admin}
            - {name: LEVERET_PASSWORD_FILE, value: /run/secrets/leveret/password}
          ports:
            - {name: amqp, containerPort: 5672}
            - {name: http, containerPort: 15672}
          # Liveness holds during recovery, however long, so there is no startup probe.
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # The memory budget follows the limit. A CPU limit would add pauses to confirms.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/leveret}
            - {name: admin, mountPath: /run/secrets/leveret, readOnly: true}
      volumes:
        - name: admin
          secret: {secretName: leveret-admin, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
