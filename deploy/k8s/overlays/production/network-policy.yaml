# Narrow the addresses to those of your Kafka and S3, and change the ports if theirs differ.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-kafka-and-s3
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: service}
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
      ports:
        - port: 9093
        - port: 443
