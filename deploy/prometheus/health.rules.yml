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
        expr: max by (job, stream) (somwatch_stream_lag_seconds) > 60
        for: 5m
        labels: {severity: warning, scope: monitor}
        annotations:
          summary: "{{ $labels.stream }} is being read over a minute late, and so are its alarms"

      - alert: SomwatchEntriesLost
        expr: |
          max by (job, stream) (increase(somwatch_entries_lost_total[15m])) > 0
          or max by (job, stream) (increase(somwatch_stream_resets_total[15m])) > 0
        labels: {severity: critical, scope: monitor}
        annotations:
          summary: "Entries of {{ $labels.stream }} were removed unread, or the stream was deleted"

      - alert: SomwatchEntriesRejected
        expr: max by (job, stream) (increase(somwatch_entries_rejected_total[15m])) > 0
        labels: {severity: warning, scope: monitor}
        annotations:
          summary: "Entries of {{ $labels.stream }} are being rejected; /v1/dead-letters gives the reasons"

      - alert: SomwatchSourceDown
        expr: max by (job, source) (somwatch_source_up) == 0
        for: 5m
        labels: {severity: critical, scope: monitor}
        annotations:
          summary: "Nothing is being read from {{ $labels.source }}; /v1/status gives the reason"

      - alert: SomwatchSourceGap
        expr: max by (job, source) (increase(somwatch_source_gaps_total[15m])) > 0
        labels: {severity: warning, scope: monitor}
        annotations:
          summary: "Readings of {{ $labels.source }} were lost before they reached somwatch"

      - alert: SomwatchSourceRejected
        expr: max by (job, source) (increase(somwatch_source_rejected_total[15m])) > 0
        labels: {severity: warning, scope: monitor}
        annotations:
          summary: "Messages of {{ $labels.source }} are being rejected; /v1/dead-letters gives the reasons"

      - alert: SomwatchSourceMistyped
        expr: max by (job, source) (somwatch_source_mistakes) > 0
        for: 5m
        labels: {severity: warning, scope: monitor}
        annotations:
          summary: "A node or sensor of {{ $labels.source }} is mistyped; /v1/status names it"

      - alert: SomwatchRedisNearlyFull
        expr: max by (job) (somwatch_redis_memory_used_bytes / (somwatch_redis_memory_max_bytes > 0)) > 0.85
        for: 5m
        labels: {severity: warning, scope: monitor}
        annotations:
          summary: Redis is over 85% full; at 100% it refuses new readings

      - alert: SomwatchWebhookStuck
        expr: max by (job, webhook) (somwatch_webhook_waiting_seconds) > 300
        labels: {severity: critical, scope: monitor}
        annotations:
          summary: "An alarm has waited 5 minutes for the webhook {{ $labels.webhook }}"

      - alert: SomwatchWebhookDropped
        expr: max by (job, webhook) (increase(somwatch_webhook_dropped_total[15m])) > 0
        labels: {severity: critical, scope: monitor}
        annotations:
          summary: "An alarm was never delivered to the webhook {{ $labels.webhook }}"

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
