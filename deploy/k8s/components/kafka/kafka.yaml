apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kafka
spec:
  serviceName: kafka
  selector:
    matchLabels: {app.kubernetes.io/name: kafka}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kafka}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      # Java is called directly, because the image's own scripts write to its root file system.
      initContainers:
        - name: format
          image: &image apache/kafka:4.2.1
          command: [java, -cp, /opt/kafka/libs/*, kafka.tools.StorageTool]
          args: [format, --ignore-formatted, --cluster-id, bornage, --config, /mnt/kafka/server.properties]
          resources: &resources
            requests: {cpu: 250m, memory: 1Gi, ephemeral-storage: 1Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: data, mountPath: /var/lib/kafka/data}
            - {name: settings, mountPath: /mnt/kafka, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: kafka
          image: *image
          command: [java, -Xmx1g, -Dlog4j2.level=WARN, -cp, /opt/kafka/libs/*, kafka.Kafka]
          args: [/mnt/kafka/server.properties]
          ports:
            - {name: kafka, containerPort: 9092}
          startupProbe:
            tcpSocket: {port: kafka}
            periodSeconds: 5
            failureThreshold: 120
          readinessProbe:
            tcpSocket: {port: kafka}
          livenessProbe:
            tcpSocket: {port: kafka}
          resources: *resources
          securityContext: *confined
          volumeMounts: *mounts
      volumes:
        - {name: settings, configMap: {name: kafka}}
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: kafka
spec:
  selector: {app.kubernetes.io/name: kafka}
  ports:
    - {name: kafka, port: 9092, targetPort: kafka}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-kafka
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: service}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: kafka}
      ports:
        - port: 9092
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kafka
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kafka}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: service}
      ports:
        - port: 9092
