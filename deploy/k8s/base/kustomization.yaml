# The six services and Triton. An overlay says where Kafka and S3 are.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bornage
resources:
  - namespace.yaml
  - ingestion.yaml
  - segmentation.yaml
  - detection.yaml
  - ocr.yaml
  - vectorization.yaml
  - matching.yaml
  - triton.yaml
  - network-policies.yaml
configMapGenerator:
  - name: bornage
    literals:
      - BORNAGE_HOST=0.0.0.0
      - BORNAGE_TRITON=triton:8001
      # No service can use more replicas than its topic has partitions.
      - BORNAGE_KAFKA_PARTITIONS=24
patches:
  - path: every-service.yaml
    target: {kind: Deployment, labelSelector: app.kubernetes.io/component=service}
  - target: {kind: PodDisruptionBudget}
    patch: |
      - {op: add, path: /spec/maxUnavailable, value: 1}
      - {op: add, path: /spec/unhealthyPodEvictionPolicy, value: AlwaysAllow}
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - op: add
        path: /spec/metrics
        value:
          - type: Resource
            resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}
