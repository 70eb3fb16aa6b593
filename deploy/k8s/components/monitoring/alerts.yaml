# What stands under `spec` is also a rules file for a plain Prometheus.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: bornage
spec:
  groups:
    - name: bornage
      rules:
        - alert: BornageDeadLetters
          # increase() misses what a new pod counted before its first scrape.
          expr: |
            sum by (namespace, stage) (
              increase(bornage_dead_letters_total[15m]) > 0
              or (bornage_dead_letters_total > 0 unless last_over_time(bornage_dead_letters_total[1h] offset 15m))
            )
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.stage }} gave up on work that kept failing"
            description: "`bornage jobs` names the sheets and the cause. Retry them when it is mended."
        - alert: BornageJobStalled
          expr: max by (namespace) (bornage_job_idle_seconds) > 900
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: A running job has not advanced for 20 minutes
            description: Check that every service has a ready pod, and that Kafka, S3 and Triton answer.
        - alert: BornageCoordinatorMissing
          expr: absent(bornage_job_idle_seconds{pod=~"ingestion-.*"})
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: No ingestion pod reports on jobs
            description: Either none runs, and no job advances, or Prometheus cannot reach them.
