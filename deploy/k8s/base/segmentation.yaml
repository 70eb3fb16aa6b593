apiVersion: apps/v1
kind: Deployment
metadata:
  name: segmentation
  labels: {app.kubernetes.io/component: service}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: segmentation}
  template:
    metadata:
      labels: {app.kubernetes.io/name: segmentation, bornage/uses-triton: "true"}
    spec:
      containers:
        - name: service
          args: [serve, segmentation]
          ports:
            - {name: grpc, containerPort: 7452}
            - {name: metrics, containerPort: 9452}
          readinessProbe:
            grpc: {port: 7452}
          resources:
            requests: {cpu: 250m, memory: 1Gi, ephemeral-storage: 1Gi}
            limits: {cpu: "2", memory: 2Gi}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: segmentation
spec:
  selector: {app.kubernetes.io/name: segmentation}
  ports:
    - {name: grpc, port: 7452, targetPort: grpc, appProtocol: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: segmentation
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: segmentation}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: segmentation
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: segmentation}
  maxReplicas: 24
