# somwatch with Redis, Prometheus, Alertmanager and Grafana. See docs/deployment.md.
# First run `sh deploy/make-secrets.sh`: there are no default passwords.

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local  # rotates, unlike the default

x-somwatch: &somwatch
  <<: *service
  build:
    context: .
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  volumes: ["kernels:/var/cache/somwatch"]
  environment:
    SOMWATCH_SECRETS_DIR: /run/secrets
    SOMWATCH_STREAMS: ${SOMWATCH_STREAMS:-somwatch:readings}
    SOMWATCH_NOTIFY: ${SOMWATCH_NOTIFY:-}
    SOMWATCH_PUBLIC_URL: ${SOMWATCH_PUBLIC_URL:-http://127.0.0.1:8000}
    SOMWATCH_WEBHOOKS: ${SOMWATCH_WEBHOOKS:-}
    SOMWATCH_WEBHOOK_SECRET: ${SOMWATCH_WEBHOOK_SECRET:-}
  depends_on:
    redis:
      condition: service_healthy

services:
  api:
    <<: *somwatch
    command: [serve, --no-worker, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    secrets: [somwatch_redis_url, somwatch_read_token, somwatch_operate_token, somwatch_admin_token]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      start_period: 2m

  worker:
    <<: *somwatch
    command: [worker]
    secrets: [somwatch_redis_url]

  redis:
    <<: *service
    image: redis:8.2
    user: redis
    command: [redis-server, /etc/redis.conf]
    ports: ["127.0.0.1:6379:6379"]
    volumes:
      - ./deploy/redis.conf:/etc/redis.conf:ro
      - redis:/data
    secrets: [redis_auth]
    healthcheck:
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cut -d' ' -f2 /run/secrets/redis_auth) redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 2m

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    secrets: [somwatch_read_token]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./deploy/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_admin_password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/somwatch.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PLUGIN_ADMIN_ENABLED: "false"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    secrets: [grafana_admin_password]

volumes:
  kernels:
  redis:
  prometheus:
  alertmanager:
  grafana:

secrets:
  redis_auth: {file: deploy/secrets/redis_auth}
  somwatch_redis_url: {file: deploy/secrets/somwatch_redis_url}
  somwatch_read_token: {file: deploy/secrets/somwatch_read_token}
  somwatch_operate_token: {file: deploy/secrets/somwatch_operate_token}
  somwatch_admin_token: {file: deploy/secrets/somwatch_admin_token}
  grafana_admin_password: {file: deploy/secrets/grafana_admin_password}
