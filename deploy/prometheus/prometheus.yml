global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - plant.rules.yml
  - health.rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: somwatch
    authorization:
      credentials_file: /run/secrets/somwatch_read_token
    static_configs:
      - targets: ["api:8000"]
