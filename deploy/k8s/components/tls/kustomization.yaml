# The services' gRPC over TLS, with the certificate in the Secret bornage-tls.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: bornage
    behavior: merge
    literals:
      - BORNAGE_TLS_CERT_FILE=/etc/bornage/tls/tls.crt
      - BORNAGE_TLS_KEY_FILE=/etc/bornage/tls/tls.key
patches:
  - target: {kind: Deployment, labelSelector: app.kubernetes.io/component=service}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: any}
      spec:
        template:
          spec:
            containers:
              - name: service
                # The kubelet's gRPC probe cannot speak TLS.
                readinessProbe:
                  grpc: null
                  httpGet: {path: /metrics, port: metrics}
                volumeMounts:
                  - {name: tls, mountPath: /etc/bornage/tls, readOnly: true}
            volumes:
              - {name: tls, secret: {secretName: bornage-tls}}
