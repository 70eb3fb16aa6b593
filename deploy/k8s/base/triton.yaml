apiVersion: apps/v1
kind: Deployment
metadata:
  name: triton
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: triton}
  template:
    metadata:
      labels: {app.kubernetes.io/name: triton}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: models
          image: localhost/bornage
          args: [repository, -o, /models/repository]
          env:
            # Triton would otherwise run each network on two cores, whatever the pod may use.
            - name: BORNAGE_TRITON_CORES
              valueFrom:
                resourceFieldRef: {containerName: triton, resource: limits.cpu}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "1", memory: 2Gi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: triton
          image: nvcr.io/nvidia/tritonserver:25.08-py3
          command: [tritonserver]
          args:
            - --model-repository=/models/repository
            - --disable-auto-complete-config
            # A client looks for new pods only when a connection ends.
            - --grpc-max-connection-age=30000
            # Otherwise each model starts a thread for every core of the node, whatever the pod may use.
            - --backend-config=onnxruntime,enable-global-threadpool=1
            - --backend-config=onnxruntime,intra_op_thread_count=1
            - --backend-config=onnxruntime,inter_op_thread_count=1
          env:
            - {name: HOME, value: /tmp}
            - {name: ORT_DISABLE_TELEMETRY, value: "1"}
          ports:
            - {name: http, containerPort: 8000}
            - {name: inference, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          startupProbe:
            httpGet: {path: /v2/health/ready, port: http}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: "2", memory: 4Gi, ephemeral-storage: 6Gi}
            limits: {cpu: "8", memory: 12Gi}
          securityContext: *confined
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: models, emptyDir: {sizeLimit: 4Gi}}
        - {name: tmp, emptyDir: {sizeLimit: 2Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: triton
spec:
  # Headless, so that a client sees every pod and sends its calls to each in turn.
  clusterIP: None
  selector: {app.kubernetes.io/name: triton}
  ports:
    - {name: inference, port: 8001, targetPort: inference, appProtocol: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: triton
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: triton}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: triton
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: triton}
  maxReplicas: 16
