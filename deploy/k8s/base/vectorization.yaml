apiVersion: apps/v1
kind: Deployment
metadata:
  name: vectorization
  labels: {app.kubernetes.io/component: service}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: vectorization}
  template:
    metadata:
      labels: {app.kubernetes.io/name: vectorization}
    spec:
      containers:
        - name: service
          args: [serve, vectorization]
          ports:
            - {name: grpc, containerPort: 7455}
            - {name: metrics, containerPort: 9455}
          readinessProbe:
            grpc: {port: 7455}
          resources:
            requests: {cpu: 500m, memory: 1Gi, ephemeral-storage: 30Gi}
            limits: {cpu: "2", memory: 4Gi}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 30Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: vectorization
spec:
  selector: {app.kubernetes.io/name: vectorization}
  ports:
    - {name: grpc, port: 7455, targetPort: grpc, appProtocol: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: vectorization
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: vectorization}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: vectorization
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: vectorization}
  maxReplicas: 24
