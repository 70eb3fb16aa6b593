apiVersion: apps/v1
kind: Deployment
metadata:
  name: detection
  labels: {app.kubernetes.io/component: service}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: detection}
  template:
    metadata:
      labels: {app.kubernetes.io/name: detection, bornage/uses-triton: "true"}
    spec:
      containers:
        - name: service
          args: [serve, detection]
          ports:
            - {name: grpc, containerPort: 7453}
            - {name: metrics, containerPort: 9453}
          readinessProbe:
            grpc: {port: 7453}
          resources:
            requests: {cpu: 250m, memory: 1Gi, ephemeral-storage: 10Gi}
            limits: {cpu: "2", memory: 2Gi}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 10Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: detection
spec:
  selector: {app.kubernetes.io/name: detection}
  ports:
    - {name: grpc, port: 7453, targetPort: grpc, appProtocol: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: detection
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: detection}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: detection
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: detection}
  maxReplicas: 24
