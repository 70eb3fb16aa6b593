apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingestion
  labels: {app.kubernetes.io/component: service}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ingestion}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ingestion, bornage/uses-triton: "true"}
    spec:
      containers:
        - name: service
          args: [serve, ingestion]
          ports:
            - {name: grpc, containerPort: 7451}
            - {name: metrics, containerPort: 9451}
          readinessProbe:
            grpc: {port: 7451}
          resources:
            requests: {cpu: 500m, memory: 1Gi, ephemeral-storage: 30Gi}
            limits: {cpu: "2", memory: 4Gi}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 30Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: ingestion
spec:
  selector: {app.kubernetes.io/name: ingestion}
  ports:
    - {name: grpc, port: 7451, targetPort: grpc, appProtocol: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ingestion
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ingestion}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: ingestion
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: ingestion}
  maxReplicas: 8
