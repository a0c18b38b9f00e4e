# docs/guides/deployment.md explains this file. It needs REDIS_PASSWORD and RESIGHT_ADMIN_KEY, as from a .env file.
name: resight

x-role: &role
  image: resight
  pull_policy: never # `api` builds it, once
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis: { condition: service_healthy }
  volumes: ["${RESIGHT_SITE_DIR:-./deploy}:/site:ro", "storage:/storage"]
  logging: &logging
    driver: local
  environment: &environment
    RESIGHT_CONFIG: /site/site.toml
    RESIGHT_REDIS_URL: redis://:${REDIS_PASSWORD:?set it to letters and digits}@redis:6379
    RESIGHT_STORAGE_DIR: /storage # unless the site file has [storage]
    RESIGHT_LOG_FORMAT: json
    RESIGHT_PLATE_SECRET: ${RESIGHT_PLATE_SECRET:-}

x-check: &check
  interval: 30s
  timeout: 20s
  start_period: 120s

services:
  redis:
    image: redis:7.2
    restart: unless-stopped
    command:
      [redis-server, --dir, /data, --port, "6379", --requirepass, "${REDIS_PASSWORD}",
       --appendonly, "yes", --appendfsync, always, --save, "", --hash-max-listpack-entries, "512",
       --hash-max-listpack-value, "512", --maxmemory, "${REDIS_MEMORY:-2gb}", --maxmemory-policy, noeviction]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    logging: *logging
    healthcheck:
      test: [CMD-SHELL, redis-cli -p 6379 ping | grep -q PONG]
      interval: 5s
      start_period: 300s

  api:
    <<: *role
    build: { context: ., dockerfile: deploy/Dockerfile }
    command: [api, --host, 0.0.0.0, --port, "8000"]
    env_file: &storage-keys [{ path: storage.env, required: false, format: raw }] # a bucket's AWS_ variables
    ports: ["${RESIGHT_LISTEN:-127.0.0.1:8000}:8000"]
    environment:
      <<: *environment
      RESIGHT_ADMIN_KEY: ${RESIGHT_ADMIN_KEY:?set it to a long secret}
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"]

  ingest:
    <<: *role
    command: [ingest, --stay]
    env_file: [{ path: cameras.env, required: false, format: raw }] # the variables in streams' addresses
    healthcheck: { <<: *check, test: [CMD, resight, alive, ingest] }

  builder:
    <<: *role
    command: [builder]
    env_file: *storage-keys
    healthcheck: { <<: *check, test: [CMD, resight, alive, builder] }

  matcher:
    <<: *role
    command: [matcher]
    env_file: *storage-keys
    healthcheck: { <<: *check, test: [CMD, resight, alive, matcher] }

  outputs:
    <<: *role
    command: [outputs]
    env_file: [{ path: outputs.env, required: false, format: raw }] # the variables in outputs' secrets
    healthcheck: { <<: *check, test: [CMD, resight, alive, outputs] }

  prometheus:
    image: prom/prometheus:v2.53.5
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    secrets: [metrics_key]
    logging: *logging
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

secrets:
  metrics_key: { environment: RESIGHT_METRICS_KEY } # a viewer's key

volumes:
  redis:
  storage:
  prometheus:
