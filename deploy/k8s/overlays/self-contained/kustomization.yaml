# Everything in one namespace, on CPUs, scaled by hand.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bornage
resources:
  - ../../base
components:
  - ../../components/kafka
  - ../../components/minio
  - ../../components/manual-scaling
