# For `promtool test rules`. Values are one minute apart.
rule_files: [../../deploy/prometheus/plant.rules.yml]
evaluation_interval: 1m

tests:
  - name: each kind of alarm fires at once, and once for two replicas
    interval: 1m
    input_series:
      - series: 'somwatch_redis_up{job="somwatch"}'
        values: 1x5
      - series: 'somwatch_alarm_active{job="somwatch", asset="P1", kind="fault", fault="leak", instance="a"}'
        values: _ 1 1 stale
      - series: 'somwatch_alarm_active{job="somwatch", asset="P1", kind="fault", fault="leak", instance="b"}'
        values: _ 1 1 stale
      - series: 'somwatch_alarm_active{job="somwatch", asset="P2", kind="unknown", fault="unknown"}'
        values: _ 1
      - series: 'somwatch_alarm_active{job="somwatch", asset="P3", kind="drift", fault="wear"}'
        values: _ 1
      - series: 'somwatch_alarm_active{job="somwatch", asset="P4", kind="sensor"}'
        values: _ 1
      - series: 'somwatch_alarm_active{job="somwatch", asset="P5", kind="no_data"}'
        values: _ 1
    alert_rule_test:
      - {eval_time: 0m, alertname: PlantFault, exp_alerts: []}
      - eval_time: 1m
        alertname: PlantFault
        exp_alerts:
          - exp_labels: {severity: critical, scope: plant, job: somwatch, asset: P1, kind: fault, fault: leak}
            exp_annotations: {summary: "P1 has the fault leak"}
      - {eval_time: 3m, alertname: PlantFault, exp_alerts: []}
      - eval_time: 1m
        alertname: PlantUnknownFault
        exp_alerts:
          - exp_labels: {severity: critical, scope: plant, job: somwatch, asset: P2, kind: unknown, fault: unknown}
            exp_annotations: {summary: "P2 is abnormal in a way that the model was not taught"}
      - eval_time: 1m
        alertname: PlantDrift
        exp_alerts:
          - exp_labels: {severity: warning, scope: plant, job: somwatch, asset: P3, kind: drift, fault: wear}
            exp_annotations: {summary: "P3 is drifting toward wear"}
      - eval_time: 1m
        alertname: PlantSensorFault
        exp_alerts:
          - exp_labels: {severity: warning, scope: plant, job: somwatch, asset: P4, kind: sensor}
            exp_annotations: {summary: "P4 has a missing, frozen or impossible sensor"}
      - eval_time: 1m
        alertname: PlantNoData
        exp_alerts:
          - exp_labels: {severity: critical, scope: plant, job: somwatch, asset: P5, kind: no_data}
            exp_annotations: {summary: "P5 sends no usable readings, so it is not being watched"}

  - name: a fault keeps firing while Redis and then the API are down, until it is seen to be over
    interval: 1m
    input_series:
      - series: 'somwatch_redis_up{job="somwatch"}'
        values: 1 1 0x29 stale _x29 1 1
      - series: 'somwatch_alarm_active{job="somwatch", asset="P1", kind="fault", fault="leak"}'
        values: 1 1 stale
    alert_rule_test:
      - eval_time: 20m
        alertname: PlantFault
        exp_alerts:
          - exp_labels: {severity: critical, scope: plant, job: somwatch, asset: P1, kind: fault, fault: leak}
            exp_annotations: {summary: "P1 has the fault leak"}
      - eval_time: 55m
        alertname: PlantFault
        exp_alerts:
          - exp_labels: {severity: critical, scope: plant, job: somwatch, asset: P1, kind: fault, fault: leak}
            exp_annotations: {summary: "P1 has the fault leak"}
      - {eval_time: 63m, alertname: PlantFault, exp_alerts: []}

  - name: a fault that nobody acknowledges escalates, and a drift warning does not
    interval: 1m
    input_series:
      - series: 'somwatch_redis_up{job="somwatch"}'
        values: 1x30
      - series: 'somwatch_alarm_unacknowledged{job="somwatch", asset="P1", kind="fault", fault="leak"}'
        values: 1x20 stale
      - series: 'somwatch_alarm_unacknowledged{job="somwatch", asset="P3", kind="drift", fault="wear"}'
        values: 1x30
    alert_rule_test:
      - {eval_time: 14m, alertname: PlantAlarmUnacknowledged, exp_alerts: []}
      - eval_time: 16m
        alertname: PlantAlarmUnacknowledged
        exp_alerts:
          - exp_labels: {severity: critical, scope: plant, job: somwatch, asset: P1}
            exp_annotations: {summary: "Nobody has acknowledged the alarm on P1 for 15 minutes"}
      - {eval_time: 22m, alertname: PlantAlarmUnacknowledged, exp_alerts: []}

  - name: a flood is counted over kinds, not over replicas
    interval: 1m
    input_series:
      - series: 'somwatch_alarms_raised_total{job="somwatch", kind="fault", instance="a"}'
        values: 0+0.7x40
      - series: 'somwatch_alarms_raised_total{job="somwatch", kind="fault", instance="b"}'
        values: 0+0.7x40
      - series: 'somwatch_alarms_raised_total{job="somwatch", kind="sensor", instance="a"}'
        values: 0x19 0+0.7x20
    alert_rule_test:
      - {eval_time: 15m, alertname: PlantAlarmFlood, exp_alerts: []}
      - eval_time: 35m
        alertname: PlantAlarmFlood
        exp_alerts:
          - exp_labels: {severity: warning, scope: plant, job: somwatch}
            exp_annotations: {summary: "More than 10 alarms in 10 minutes"}

  - name: ten alarms are no flood, and eleven are
    interval: 70s  # so that, as in life, the window does not end on a scrape
    input_series:
      - series: 'somwatch_alarms_raised_total{job="somwatch", kind="fault"}'
        values: 5x12 15x16 26x14
    alert_rule_test:
      - {eval_time: 17m, alertname: PlantAlarmFlood, exp_alerts: []}
      - eval_time: 36m
        alertname: PlantAlarmFlood
        exp_alerts:
          - exp_labels: {severity: warning, scope: plant, job: somwatch}
            exp_annotations: {summary: "More than 10 alarms in 10 minutes"}
      - {eval_time: 47m, alertname: PlantAlarmFlood, exp_alerts: []}
