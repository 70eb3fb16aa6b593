# The whole cluster on one machine, on CPUs. Its ports are open to that machine only.
name: bornage

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Unlike the default driver, this one does not let logs fill the disk.
  logging: {driver: local}

x-service: &service
  <<: *confined
  # Built by `models`, below.
  image: localhost/bornage
  pull_policy: never
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on: [kafka, minio, triton]
  # On disk, since a scan can be larger than memory.
  volumes: [/tmp]
  environment:
    BORNAGE_HOST: 0.0.0.0
    BORNAGE_METRICS_PORT: 9450
    BORNAGE_TOKEN: ${BORNAGE_TOKEN:?set it to at least 16 random characters}
    BORNAGE_TOKENS: ${BORNAGE_TOKENS:-}
    BORNAGE_ADMINS: ${BORNAGE_ADMINS:-}
    BORNAGE_KAFKA: kafka:9092
    BORNAGE_S3: http://minio:9000
    BORNAGE_S3_ACCESS_KEY: bornage
    BORNAGE_S3_SECRET_KEY: &s3-key ${BORNAGE_S3_SECRET_KEY:?set it to at least 8 random characters}
    BORNAGE_TRITON: triton:8001
  healthcheck:
    test: [CMD, python, -I, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9450/metrics')"]
    start_period: 5m

x-kafka: &kafka
  <<: *confined
  image: apache/kafka:4.2.1
  tmpfs: ["/tmp:exec"]
  volumes:
    - kafka:/var/lib/kafka/data
    - ./k8s/components/kafka/server.properties:/mnt/kafka/server.properties:ro

services:
  ingestion:
    <<: *service
    command: [serve, ingestion]
    ports: ["127.0.0.1:7451:7451"]
  segmentation: {<<: *service, command: [serve, segmentation]}
  detection: {<<: *service, command: [serve, detection]}
  ocr: {<<: *service, command: [serve, ocr]}
  vectorization: {<<: *service, command: [serve, vectorization]}
  matching: {<<: *service, command: [serve, matching]}

  models:
    <<: *confined
    image: localhost/bornage
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [repository, -o, /models/repository]
    environment: [BORNAGE_TRITON_CORES]
    tmpfs: [/tmp]
    volumes: ["models:/models"]

  triton:
    <<: *confined
    image: nvcr.io/nvidia/tritonserver:25.08-py3
    user: "65532:65532"
    restart: unless-stopped
    depends_on:
      # Triton reads the models once, and a new image may bring new ones.
      models: {condition: service_completed_successfully, restart: true}
    entrypoint: [tritonserver]
    command:
      - --model-repository=/models/repository
      - --disable-auto-complete-config
      - --backend-config=onnxruntime,enable-global-threadpool=1
      - --backend-config=onnxruntime,intra_op_thread_count=1
      - --backend-config=onnxruntime,inter_op_thread_count=1
    environment: {HOME: /tmp, ORT_DISABLE_TELEMETRY: 1}
    tmpfs: [/tmp]
    volumes: ["models:/models:ro"]

  format:
    <<: *kafka
    entrypoint: [java, -cp, /opt/kafka/libs/*, kafka.tools.StorageTool]
    command: [format, --ignore-formatted, --cluster-id, bornage, --config, /mnt/kafka/server.properties]

  kafka:
    <<: *kafka
    restart: unless-stopped
    stop_grace_period: 60s
    depends_on:
      format: {condition: service_completed_successfully}
    entrypoint: [java, -Xmx1g, -Dlog4j2.level=WARN, -cp, /opt/kafka/libs/*, kafka.Kafka]
    command: [/mnt/kafka/server.properties, --override, "advertised.listeners=PLAINTEXT://kafka:9092"]

  minio:
    <<: *confined
    image: localhost/bornage-minio
    build: {context: .., dockerfile: deploy/minio.Dockerfile}
    pull_policy: build
    # Volumes that MinIO's own image has filled belong to root.
    user: "0:0"
    restart: unless-stopped
    entrypoint: [minio]
    command: [server, /data/buckets, --console-address, ":9001"]
    environment:
      HOME: /tmp
      MINIO_UPDATE: "off"
      MINIO_ROOT_USER: bornage
      MINIO_ROOT_PASSWORD: *s3-key
    ports: ["127.0.0.1:9000:9000", "127.0.0.1:9001:9001"]
    tmpfs: [/tmp]
    volumes: ["minio:/data"]

volumes:
  kafka:
  minio:
  models:
