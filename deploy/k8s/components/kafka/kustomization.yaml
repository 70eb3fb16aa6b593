# One Kafka broker, with no login: only the network policy guards it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - kafka.yaml
configMapGenerator:
  - name: kafka
    files: [server.properties]
  - name: bornage
    behavior: merge
    literals:
      # In full, since KEDA reads it from another namespace.
      - BORNAGE_KAFKA=kafka.bornage.svc:9092
