# For a laptop: docker compose -f deploy/compose.yaml up --build, then open http://localhost:3000.
# Nothing here has a password, so every port is on loopback.
name: tailrace

x-kafka-image: &kafka-image apache/kafka:4.1.0
x-after-kafka: &after-kafka
  kafka: {condition: service_healthy}

services:
  kafka:
    image: *kafka-image
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_NUM_PARTITIONS: 3
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    # Healthy once the input topic exists.
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists --topic sensors.raw
      start_period: 2m
      start_interval: 2s
      interval: 5m

  registry:
    image: confluentinc/cp-schema-registry:8.0.0
    depends_on: *after-kafka
    ports: ["127.0.0.1:8081:8081"]
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: kafka:19092

  # Sends the sample records over and over, so that there is something to watch.
  sensors:
    image: *kafka-image
    depends_on: *after-kafka
    init: true
    volumes: ["../pipelines/sensors.jsonl:/sensors.jsonl:ro"]
    command:
      - sh
      - -c
      - >-
        while sleep 0.1; do cat /sensors.jsonl; done |
        /opt/kafka/bin/kafka-console-producer.sh --bootstrap-server kafka:19092 --topic sensors.raw

  worker:
    build: ..
    depends_on: *after-kafka
    command: [run, "/etc/tailrace/pipeline/${PIPELINE:-sensor-anonymization.yaml}", --create-topics]
    volumes: ["../pipelines:/etc/tailrace/pipeline:ro"]
    environment:
      TAILRACE_BOOTSTRAP_SERVERS: kafka:19092
      TAILRACE_SCHEMA_REGISTRY_URL: http://registry:8081
      TAILRACE_HASH_SECRET: ${TAILRACE_HASH_SECRET:-for-the-sample-records-only}
    ports: ["127.0.0.1:9464:9464"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 90s

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./helm/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tailrace.json
    volumes:
      - ./compose/grafana-datasources.yaml:/etc/grafana/provisioning/datasources/tailrace.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/tailrace.yaml:ro
      - ./helm/files/dashboard.json:/etc/grafana/dashboards/tailrace.json:ro
