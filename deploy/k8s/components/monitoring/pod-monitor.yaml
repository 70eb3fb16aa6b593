apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: bornage
spec:
  selector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: Exists}
  podMetricsEndpoints:
    - port: metrics
