# Triton on GPUs, TLS, autoscaling, and a Kafka and an S3 that others run. Replace the two addresses.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bornage
resources:
  - ../../base
  - network-policy.yaml
components:
  - ../../components/gpu
  - ../../components/tls
configMapGenerator:
  - name: bornage
    behavior: merge
    literals:
      - BORNAGE_KAFKA=kafka.example.org:9093
      - BORNAGE_KAFKA_PROTOCOL=SASL_SSL
      - BORNAGE_KAFKA_MECHANISM=SCRAM-SHA-512
      - BORNAGE_S3=https://s3.example.org
patches:
  # The Jobs API stays up while a node is drained.
  - target: {kind: HorizontalPodAutoscaler, name: ingestion}
    patch: |
      - {op: add, path: /spec/minReplicas, value: 2}
