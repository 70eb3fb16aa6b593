# The keda component, for a Kafka that takes SCRAM-SHA-512 over TLS.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
namespace: bornage
components:
  - ../keda
resources:
  - authentication.yaml
patches:
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/triggers/0/authenticationRef, value: {name: kafka}}
      - {op: add, path: /spec/triggers/0/metadata/sasl, value: scram_sha512}
      - {op: add, path: /spec/triggers/0/metadata/tls, value: enable}
  # As with the autoscaler that it replaces, the Jobs API stays up while a node is drained.
  - target: {kind: ScaledObject, name: ingestion}
    patch: |
      - {op: add, path: /spec/minReplicaCount, value: 2}
