# somwatch's own health. While a critical one fires, a quiet plant proves nothing.
groups:
  - name: somwatch-health
    rules:
      - alert: SomwatchDown
        expr: max by (job) (up{job="somwatch"}) == 0 or absent(up{job="somwatch"})
        for: 1m
        labels: {severity: critical, scope: monitor}
        annotations:
          summary: No somwatch API answers Prometheus, so new plant alarms do not reach Alertmanager

      - alert: SomwatchRedisDown
        expr: max by (job) (somwatch_redis_up) == 0
        for: 1m
        labels: {severity: critical, scope: monitor}
        annotations:
          summary: somwatch cannot reach Redis, so the plant is not being watched

      - alert: SomwatchWorkerDown
        expr: max by (job, stream) (somwatch_worker_up) == 0
        for: 1m
        labels: {severity: critical, scope: monitor}
        annotations:
          summary: "No worker is reading {{ $labels.stream }}"

      - alert: SomwatchNotReady
        expr: max by (job) (somwatch_ready) == 0
        for: 2m
        labels: {severity: critical, scope: monitor}
        annotations:
          summary: somwatch is not ready to score; /readyz gives the reason

      - alert: SomwatchFallingBehind
        expr: |
          max by (job, stream) (somwatch_stream_lag_entries) > 1000
          and max by (job, stream) (deriv(somwatch_stream_lag_entries[5m])) >= 0
        for: 5m
        labels: {severity: warning, scope: monitor}
        annotations:
          summary: "{{ $labels.stream }} has a backlog that is not shrinking, so alarms come late"

      - alert: SomwatchEntriesLost
        expr: max by (job, stream) (increase(somwatch_entries_lost_total[15m])) > 0
        labels: {severity: critical, scope: monitor}
        annotations:
          summary: "Entries of {{ $labels.stream }} were removed before they were read"

      - alert: SomwatchEntriesRejected
        expr: max by (job, stream) (increase(somwatch_entries_rejected_total[15m])) > 0
        labels: {severity: warning, scope: monitor}
        annotations:
          summary: "Entries of {{ $labels.stream }} are being rejected; /v1/dead-letters gives the reasons"

      - alert: SomwatchRedisNearlyFull
        expr: max by (job) (somwatch_redis_memory_used_bytes / (somwatch_redis_memory_max_bytes > 0)) > 0.85
        for: 5m
        labels: {severity: warning, scope: monitor}
        annotations:
          summary: Redis is over 85% full; at 100% it refuses new readings

      - alert: SomwatchWebhooksStuck
        expr: max by (job) (somwatch_webhook_backlog_changes) > 0
        for: 5m
        labels: {severity: critical, scope: monitor}
        annotations:
          summary: Alarm changes have been waiting for a webhook for 5 minutes

      - alert: SomwatchMetricsCapped
        expr: max by (job) (somwatch_metrics_omitted_series) > 0
        for: 5m
        labels: {severity: warning, scope: monitor}
        annotations:
          summary: Some assets or alarms are left out of the metrics; raise SOMWATCH_METRICS_MAX_ASSETS

      - alert: SomwatchHeartbeat
        expr: vector(1)
        labels: {severity: none, scope: monitor}
        annotations:
          summary: Always fires. When it stops arriving, Prometheus or Alertmanager is down
