apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: kafka
spec:
  secretTargetRef:
    - {parameter: username, name: bornage-secrets, key: BORNAGE_KAFKA_USERNAME}
    - {parameter: password, name: bornage-secrets, key: BORNAGE_KAFKA_PASSWORD}
