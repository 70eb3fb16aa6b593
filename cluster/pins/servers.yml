# What `make up` runs: MinIO, Java for Kafka (pom.xml), and a Python of its own for Triton (triton.txt).
channels:
  - conda-forge
dependencies:
  - maven=3.9.16
  - minio-server=2025.01.20.14.49.07
  - openjdk=25.0.2
  - pip
  - python=3.12
