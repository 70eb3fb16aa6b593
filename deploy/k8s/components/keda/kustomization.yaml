# KEDA scales the six services by the events that wait for them in Kafka, instead of by CPU.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
namespace: bornage
resources:
  - scaled-objects.yaml
  - network-policy.yaml
patches:
  - target: {kind: HorizontalPodAutoscaler, name: ingestion|segmentation|detection|ocr|vectorization|matching}
    patch: |
      {$patch: delete, apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: any}}
  # Never none, since each also takes direct calls. Kafka 4 no longer speaks KEDA's default version.
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/minReplicaCount, value: 1}
      - {op: add, path: /spec/triggers/0/metadata/bootstrapServersFromEnv, value: BORNAGE_KAFKA}
      - {op: add, path: /spec/triggers/0/metadata/offsetResetPolicy, value: earliest}
      - {op: add, path: /spec/triggers/0/metadata/version, value: 3.6.0}
