apiVersion: apps/v1
kind: Deployment
metadata:
  name: matching
  labels: {app.kubernetes.io/component: service}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: matching}
  template:
    metadata:
      labels: {app.kubernetes.io/name: matching}
    spec:
      containers:
        - name: service
          args: [serve, matching]
          ports:
            - {name: grpc, containerPort: 7456}
            - {name: metrics, containerPort: 9456}
          readinessProbe:
            grpc: {port: 7456}
          resources:
            requests: {cpu: 500m, memory: 1Gi, ephemeral-storage: 30Gi}
            limits: {cpu: "2", memory: 8Gi}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 30Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: matching
spec:
  selector: {app.kubernetes.io/name: matching}
  ports:
    - {name: grpc, port: 7456, targetPort: grpc, appProtocol: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: matching
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: matching}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: matching
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: matching}
  maxReplicas: 4
