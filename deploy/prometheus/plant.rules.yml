# The plant's alarms. somwatch has already applied delays and a deadband, so these fire at once.
# Every API replica reports the same values, hence `max`.
groups:
  - name: somwatch-plant
    rules:
      # While no replica can read Redis the alarm series vanish, which would look like recovery.
      # These two hold the last known alarms until somwatch can see again.
      - record: somwatch:alarm_active:held
        expr: |
          max by (job, asset, kind, fault) (somwatch_alarm_active == 1)
          or (somwatch:alarm_active:held unless on (job) somwatch_redis_up == 1)
      - record: somwatch:alarm_unacknowledged:held
        expr: |
          max by (job, asset, kind, fault) (somwatch_alarm_unacknowledged == 1)
          or (somwatch:alarm_unacknowledged:held unless on (job) somwatch_redis_up == 1)

      - alert: PlantFault
        expr: somwatch:alarm_active:held{kind="fault"}
        labels: {severity: critical, scope: plant}
        annotations:
          summary: "{{ $labels.asset }} has the fault {{ $labels.fault }}"

      - alert: PlantUnknownFault
        expr: somwatch:alarm_active:held{kind="unknown"}
        labels: {severity: critical, scope: plant}
        annotations:
          summary: "{{ $labels.asset }} is abnormal in a way that the model was not taught"

      - alert: PlantDrift
        expr: somwatch:alarm_active:held{kind="drift"}
        labels: {severity: warning, scope: plant}
        annotations:
          summary: "{{ $labels.asset }} is drifting toward {{ $labels.fault }}"

      - alert: PlantSensorFault
        expr: somwatch:alarm_active:held{kind="sensor"}
        labels: {severity: warning, scope: plant}
        annotations:
          summary: "{{ $labels.asset }} has a missing, frozen or impossible sensor"

      - alert: PlantNoData
        expr: somwatch:alarm_active:held{kind="no_data"}
        labels: {severity: critical, scope: plant}
        annotations:
          summary: "{{ $labels.asset }} sends no usable readings, so it is not being watched"

      - alert: PlantAlarmUnacknowledged
        expr: max by (job, asset) (somwatch:alarm_unacknowledged:held{kind=~"fault|unknown|no_data"})
        for: 15m
        labels: {severity: critical, scope: plant}
        annotations:
          summary: "Nobody has acknowledged the alarm on {{ $labels.asset }} for 15 minutes"

      - alert: PlantAlarmFlood
        # Not increase(), which extrapolates, and would make 10.2 of ten alarms.
        expr: |
          sum by (job) (
            max by (job, kind) (somwatch_alarms_raised_total - min_over_time(somwatch_alarms_raised_total[10m]))
          ) > 10
        labels: {severity: warning, scope: plant}
        annotations:
          summary: More than 10 alarms in 10 minutes
