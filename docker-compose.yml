# The pricing example on PostgreSQL and a Temporal cluster. Its model is a script, so
# it needs no API key.
#
#   docker compose up --build --detach --wait
#   docker compose exec host unstitch send pricing "Set the discount to 10."
#   curl http://127.0.0.1:9783/pricing --data '{"discount_pct": 90}'
#   docker compose exec host unstitch rewind pricing run:2
#   docker compose up --detach --scale worker=4
#
# Temporal's web UI is at http://127.0.0.1:8233, and the API and the console at http://127.0.0.1:9784.
# Temporal, its UI and the webhook have no login, so all is published on loopback only.
name: unstitch

x-unstitch: &unstitch
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  environment:
    # The driver reads the password from here, so it need not be escaped for the URL.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:-unstitch}
    UNSTITCH_JOURNAL: postgres://unstitch@postgres:5432/unstitch?sslmode=disable
    TEMPORAL_ADDRESS: &temporal temporal:7233
    UNSTITCH_API_HOST: 0.0.0.0
    UNSTITCH_LOG_FORMAT: json
    # Without a token the host makes one, which `docker compose exec host` finds by itself.
    UNSTITCH_TOKEN: ${UNSTITCH_TOKEN:-}
    # These are passed on only if they are set. Any worker may ask the model.
    OPENAI_API_KEY:
    ANTHROPIC_API_KEY:
  depends_on:
    postgres: {condition: service_healthy}
    temporal-namespace: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9784/ready"]
    interval: 5s
    timeout: 5s
    start_period: 60s

x-admin-job: &admin-job
  image: temporalio/admin-tools:1.31.0
  entrypoint: [/bin/sh]
  restart: on-failure:3
  volumes: ["./deploy:/deploy:ro"]

services:
  host:
    <<: *unstitch
    command: [start, pricing/pricing.agent]
    ports:
      - 127.0.0.1:${UNSTITCH_API_PORT:-9784}:9784
      - 127.0.0.1:${UNSTITCH_WEBHOOK_PORT:-9783}:9783
    volumes: ["host:/data"]

  # A worker takes manifests and plugins from the journal. If an agent has a workspace,
  # mount it at the same path here and in the host.
  worker:
    <<: *unstitch
    command: [worker, --api-port, "9784"]
    deploy: {replicas: 2}

  postgres:
    image: postgres:17.6
    restart: unless-stopped
    command: [postgres, -c, max_connections=400]
    environment:
      POSTGRES_USER: unstitch
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, unstitch]
      interval: 2s
      timeout: 5s
      retries: 60

  temporal-schema:
    <<: *admin-job
    command: [/deploy/temporal-schema.sh]
    environment:
      SQL_HOST: postgres
      SQL_PORT: 5432
      SQL_USER: unstitch
      SQL_PASSWORD: *password
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: unstitch
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /deploy/temporal.yaml
    ports: ["127.0.0.1:${UNSTITCH_TEMPORAL_PORT:-7233}:7233"]
    volumes: ["./deploy:/deploy:ro"]
    depends_on:
      temporal-schema: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 2s
      timeout: 5s
      retries: 60

  temporal-namespace:
    <<: *admin-job
    command: [/deploy/temporal-namespace.sh]
    environment:
      TEMPORAL_ADDRESS: *temporal
      TEMPORAL_NAMESPACE: default
    depends_on:
      temporal: {condition: service_healthy}

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: *temporal
      # Otherwise the signal form needs HTTPS.
      TEMPORAL_CSRF_COOKIE_INSECURE: "true"
    ports: ["127.0.0.1:${UNSTITCH_UI_PORT:-8233}:8080"]
    depends_on:
      temporal: {condition: service_healthy}
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "8080"]
      interval: 5s
      timeout: 5s
      retries: 24

volumes:
  host:
  postgres:
