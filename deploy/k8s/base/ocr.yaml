apiVersion: apps/v1
kind: Deployment
metadata:
  name: ocr
  labels: {app.kubernetes.io/component: service}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ocr}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ocr, bornage/uses-triton: "true"}
    spec:
      containers:
        - name: service
          args: [serve, ocr]
          ports:
            - {name: grpc, containerPort: 7454}
            - {name: metrics, containerPort: 9454}
          readinessProbe:
            grpc: {port: 7454}
          resources:
            requests: {cpu: 500m, memory: 1Gi, ephemeral-storage: 1Gi}
            limits: {cpu: "2", memory: 2Gi}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: ocr
spec:
  selector: {app.kubernetes.io/name: ocr}
  ports:
    - {name: grpc, port: 7454, targetPort: grpc, appProtocol: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ocr
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ocr}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: ocr
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: ocr}
  maxReplicas: 24
