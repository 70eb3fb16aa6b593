# What the six services have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels: {app.kubernetes.io/component: service}
    spec:
      # A Service named bornage would otherwise set BORNAGE_PORT to an address.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # 5 s to leave the Service, then up to 25 s to stop.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: service}
          matchLabelKeys: [app.kubernetes.io/name]
      containers:
        - name: service
          image: localhost/bornage
          envFrom:
            - configMapRef: {name: bornage}
            - secretRef: {name: bornage-secrets}
          # The metrics port opens once Kafka, S3 and Triton have answered; Triton's image is slow to pull.
          startupProbe:
            httpGet: {path: /metrics, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 240
          readinessProbe:
            timeoutSeconds: 10
            failureThreshold: 6
          # Patient, since a busy service is slow to answer, and a kill counts against its sheet.
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 10
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: authorities, mountPath: /etc/bornage/authorities, readOnly: true}
      volumes:
        - {name: authorities, configMap: {name: bornage-authorities, optional: true}}
