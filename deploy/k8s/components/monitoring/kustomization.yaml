# Scraping and alerts, for the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
namespace: bornage
resources:
  - pod-monitor.yaml
  - alerts.yaml
