# For the broker of the kafka component. With an outside Kafka it selects no pod.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: from-keda
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kafka}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: keda}
      ports:
        - port: 9092
