# Triton also serves the model folders in the PersistentVolumeClaim bornage-models.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: triton}
      spec:
        template:
          spec:
            initContainers:
              - name: models
                args: [repository, -o, /models/repository, --models, /own-models]
                volumeMounts:
                  - {name: own-models, mountPath: /own-models, readOnly: true}
            volumes:
              - {name: own-models, persistentVolumeClaim: {claimName: bornage-models, readOnly: true}}
