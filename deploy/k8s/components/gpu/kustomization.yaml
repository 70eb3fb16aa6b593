# One NVIDIA GPU for each Triton pod. The networks are written as floats, and demand the GPU:
# where the driver is too old, Triton exits rather than compute on the CPU.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: triton}
      spec:
        # A new pod could wait for ever for the GPU that the old one holds.
        strategy:
          rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            initContainers:
              - name: models
                env:
                  - {name: BORNAGE_TRITON_DEVICE, value: cuda}
            containers:
              - name: triton
                resources:
                  limits: {nvidia.com/gpu: 1}
  # Its use of the CPU says nothing about the load on its GPU.
  - target: {kind: HorizontalPodAutoscaler, name: triton}
    patch: |
      {$patch: delete, apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: any}}
