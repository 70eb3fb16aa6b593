# One MinIO server, whose login is the services' S3 key.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - minio.yaml
configMapGenerator:
  - name: bornage
    behavior: merge
    literals:
      - BORNAGE_S3=http://minio:9000
