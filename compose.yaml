# A cluster on one Docker host: Postgres, Temporal, a server and three workers. It has not been run; see docs/cluster.md.
#
#   PROJECT=/folder/with/config.yaml POSTGRES_PASSWORD=letters-and-digits docker compose up --build
#
# The project's config.yaml needs server.api_keys, and the user with id 1000 must be able to read the folder.

x-sgr: &sgr
  build: {context: ., args: {EXTRAS: cluster}}
  volumes: ["${PROJECT:?set PROJECT to the folder with config.yaml}:/project:ro"]
  environment:
    SGR__STORAGE__URL: postgresql://sgr:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}@postgres/sgr
    SGR__CLUSTER__TEMPORAL: temporal:7233
    SGR__EXECUTION__LOGS_DIR: /tmp/logs
  depends_on:
    postgres: {condition: service_healthy}
    temporal: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 35s # longer than drain_seconds

services:
  server:
    <<: *sgr
    ports: ["127.0.0.1:8010:8010"]

  worker:
    <<: *sgr
    command: [worker]
    healthcheck: {disable: true} # the image's check is for a server
    deploy: {replicas: 3}

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: sgr
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["journal:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, --host, 127.0.0.1, --username, sgr], interval: 2s, retries: 30}
    restart: unless-stopped

  # The development server, which keeps nothing across a restart. The workers offer it the unfinished runs again.
  temporal:
    image: temporalio/temporal
    command: [server, start-dev, --ip, 0.0.0.0]
    healthcheck: {test: [CMD, temporal, operator, cluster, health], interval: 2s, retries: 30}
    restart: unless-stopped

volumes:
  journal:
