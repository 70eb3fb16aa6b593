apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: ingestion
spec:
  scaleTargetRef: {name: ingestion}
  maxReplicaCount: 8
  triggers:
    - type: kafka
      metadata: {topic: bornage.ingestion, consumerGroup: bornage.ingestion, lagThreshold: "4"}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: segmentation
spec:
  scaleTargetRef: {name: segmentation}
  maxReplicaCount: 24
  triggers:
    - type: kafka
      metadata: {topic: bornage.segmentation, consumerGroup: bornage.segmentation, lagThreshold: "20"}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: detection
spec:
  scaleTargetRef: {name: detection}
  maxReplicaCount: 24
  triggers:
    - type: kafka
      metadata: {topic: bornage.detection, consumerGroup: bornage.detection, lagThreshold: "20"}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: ocr
spec:
  scaleTargetRef: {name: ocr}
  maxReplicaCount: 24
  triggers:
    - type: kafka
      metadata: {topic: bornage.ocr, consumerGroup: bornage.ocr, lagThreshold: "20"}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: vectorization
spec:
  scaleTargetRef: {name: vectorization}
  maxReplicaCount: 24
  triggers:
    - type: kafka
      metadata: {topic: bornage.vectorization, consumerGroup: bornage.vectorization, lagThreshold: "2"}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: matching
spec:
  scaleTargetRef: {name: matching}
  maxReplicaCount: 4
  triggers:
    - type: kafka
      metadata: {topic: bornage.matching, consumerGroup: bornage.matching, lagThreshold: "2"}
