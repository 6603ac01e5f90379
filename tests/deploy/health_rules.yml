# For `promtool test rules`. Values are one minute apart.
rule_files: [../../deploy/prometheus/health.rules.yml]
evaluation_interval: 1m

tests:
  - name: the API is down only when every replica is
    interval: 1m
    input_series:
      - series: 'up{job="somwatch", instance="a"}'
        values: 0x10
      - series: 'up{job="somwatch", instance="b"}'
        values: 1x4 0x5
    alert_rule_test:
      - {eval_time: 4m, alertname: SomwatchDown, exp_alerts: []}
      - eval_time: 6m
        alertname: SomwatchDown
        exp_alerts:
          - exp_labels: {severity: critical, scope: monitor, job: somwatch}
            exp_annotations: {summary: "No somwatch API answers Prometheus, so new plant alarms do not reach Alertmanager"}

  - name: with nothing to scrape, somwatch is down and the heartbeat goes on
    interval: 1m
    alert_rule_test:
      - eval_time: 2m
        alertname: SomwatchDown
        exp_alerts:
          - exp_labels: {severity: critical, scope: monitor, job: somwatch}
            exp_annotations: {summary: "No somwatch API answers Prometheus, so new plant alarms do not reach Alertmanager"}
      - eval_time: 2m
        alertname: SomwatchHeartbeat
        exp_alerts:
          - exp_labels: {severity: none, scope: monitor}
            exp_annotations: {summary: "Always fires. When it stops arriving, Prometheus or Alertmanager is down"}

  - name: an outage fires, and a restart does not
    interval: 1m
    input_series:
      - series: 'somwatch_redis_up{job="somwatch"}'
        values: 1 0 1 0x5
      - series: 'somwatch_worker_up{job="somwatch", stream="s"}'
        values: 1 0 1 0x5
      - series: 'somwatch_ready{job="somwatch"}'
        values: 1 0 1 0x5
    alert_rule_test:
      - {eval_time: 1m, alertname: SomwatchRedisDown, exp_alerts: []}
      - {eval_time: 1m, alertname: SomwatchWorkerDown, exp_alerts: []}
      - {eval_time: 1m, alertname: SomwatchNotReady, exp_alerts: []}
      - eval_time: 5m
        alertname: SomwatchRedisDown
        exp_alerts:
          - exp_labels: {severity: critical, scope: monitor, job: somwatch}
            exp_annotations: {summary: "somwatch cannot reach Redis, so the plant is not being watched"}
      - eval_time: 5m
        alertname: SomwatchWorkerDown
        exp_alerts:
          - exp_labels: {severity: critical, scope: monitor, job: somwatch, stream: s}
            exp_annotations: {summary: "No worker is reading s"}
      - eval_time: 5m
        alertname: SomwatchNotReady
        exp_alerts:
          - exp_labels: {severity: critical, scope: monitor, job: somwatch}
            exp_annotations: {summary: "somwatch is not ready to score; /readyz gives the reason"}

  - name: a backlog matters only when it lasts
    interval: 1m
    input_series:
      - series: 'somwatch_stream_lag_seconds{job="somwatch", stream="s"}'
        values: 0+20x15
      - series: 'somwatch_stream_lag_seconds{job="somwatch", stream="burst"}'
        values: 0x9 900 500 100 0x3
    alert_rule_test:
      - eval_time: 12m
        alertname: SomwatchFallingBehind
        exp_alerts:
          - exp_labels: {severity: warning, scope: monitor, job: somwatch, stream: s}
            exp_annotations: {summary: "s is being read over a minute late, and so are its alarms"}

  - name: new losses and rejections fire, and old ones do not
    interval: 1m
    input_series:
      - series: 'somwatch_entries_lost_total{job="somwatch", stream="s"}'
        values: 7x4 9x30
      - series: 'somwatch_entries_rejected_total{job="somwatch", stream="s"}'
        values: 7x4 9x30
    alert_rule_test:
      - {eval_time: 4m, alertname: SomwatchEntriesLost, exp_alerts: []}
      - {eval_time: 4m, alertname: SomwatchEntriesRejected, exp_alerts: []}
      - eval_time: 6m
        alertname: SomwatchEntriesLost
        exp_alerts:
          - exp_labels: {severity: critical, scope: monitor, job: somwatch, stream: s}
            exp_annotations: {summary: "Entries of s were removed unread, or the stream was deleted"}
      - eval_time: 6m
        alertname: SomwatchEntriesRejected
        exp_alerts:
          - exp_labels: {severity: warning, scope: monitor, job: somwatch, stream: s}
            exp_annotations: {summary: "Entries of s are being rejected; /v1/dead-letters gives the reasons"}
      - {eval_time: 30m, alertname: SomwatchEntriesLost, exp_alerts: []}

  - name: Redis is never full without a limit
    interval: 1m
    input_series:
      - series: 'somwatch_redis_memory_used_bytes{job="somwatch"}'
        values: 90x20
      - series: 'somwatch_redis_memory_max_bytes{job="somwatch"}'
        values: 0x9 100x10
    alert_rule_test:
      - {eval_time: 9m, alertname: SomwatchRedisNearlyFull, exp_alerts: []}
      - eval_time: 16m
        alertname: SomwatchRedisNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, scope: monitor, job: somwatch}
            exp_annotations: {summary: "Redis is over 85% full; at 100% it refuses new readings"}

  - name: a stuck webhook and capped metrics fire when they last
    interval: 1m
    input_series:
      - series: 'somwatch_webhook_waiting_seconds{job="somwatch", webhook="w"}'
        values: 3 0 0+60x10
      - series: 'somwatch_webhook_dropped_total{job="somwatch", webhook="w"}'
        values: 0x8 1x3
      - series: 'somwatch_metrics_omitted_series{job="somwatch"}'
        values: 3 0 3x10
    alert_rule_test:
      - {eval_time: 5m, alertname: SomwatchWebhookStuck, exp_alerts: []}
      - {eval_time: 5m, alertname: SomwatchMetricsCapped, exp_alerts: []}
      - eval_time: 8m
        alertname: SomwatchWebhookStuck
        exp_alerts:
          - exp_labels: {severity: critical, scope: monitor, job: somwatch, webhook: w}
            exp_annotations: {summary: "An alarm has waited 5 minutes for the webhook w"}
      - {eval_time: 8m, alertname: SomwatchWebhookDropped, exp_alerts: []}
      - eval_time: 10m
        alertname: SomwatchWebhookDropped
        exp_alerts:
          - exp_labels: {severity: critical, scope: monitor, job: somwatch, webhook: w}
            exp_annotations: {summary: "An alarm was never delivered to the webhook w"}
      - eval_time: 8m
        alertname: SomwatchMetricsCapped
        exp_alerts:
          - exp_labels: {severity: warning, scope: monitor, job: somwatch}
            exp_annotations: {summary: "Some assets or alarms are left out of the metrics; raise SOMWATCH_METRICS_MAX_ASSETS"}

  - name: a source's trouble fires, and a reconnection does not
    interval: 1m
    input_series:
      - series: 'somwatch_source_up{job="somwatch", source="plc", kind="opcua"}'
        values: 1 0 1 0x7
      - series: 'somwatch_source_mistakes{job="somwatch", source="plc", kind="opcua"}'
        values: 0 1 0 1x7
      - series: 'somwatch_source_gaps_total{job="somwatch", source="plc", kind="opcua"}'
        values: 2x4 3x5
      - series: 'somwatch_source_rejected_total{job="somwatch", source="plc", kind="opcua"}'
        values: 2x4 3x5
    alert_rule_test:
      - {eval_time: 4m, alertname: SomwatchSourceDown, exp_alerts: []}
      - eval_time: 9m
        alertname: SomwatchSourceDown
        exp_alerts:
          - exp_labels: {severity: critical, scope: monitor, job: somwatch, source: plc}
            exp_annotations: {summary: "Nothing is being read from plc; /v1/status gives the reason"}
      - {eval_time: 4m, alertname: SomwatchSourceGap, exp_alerts: []}
      - eval_time: 9m
        alertname: SomwatchSourceGap
        exp_alerts:
          - exp_labels: {severity: warning, scope: monitor, job: somwatch, source: plc}
            exp_annotations: {summary: "Readings of plc were lost before they reached somwatch"}
      - {eval_time: 4m, alertname: SomwatchSourceRejected, exp_alerts: []}
      - eval_time: 9m
        alertname: SomwatchSourceRejected
        exp_alerts:
          - exp_labels: {severity: warning, scope: monitor, job: somwatch, source: plc}
            exp_annotations: {summary: "Messages of plc are being rejected; /v1/dead-letters gives the reasons"}
      - {eval_time: 4m, alertname: SomwatchSourceMistyped, exp_alerts: []}
      - eval_time: 9m
        alertname: SomwatchSourceMistyped
        exp_alerts:
          - exp_labels: {severity: warning, scope: monitor, job: somwatch, source: plc}
            exp_annotations: {summary: "A node or sensor of plc is mistyped; /v1/status names it"}
