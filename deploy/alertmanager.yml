route:
  receiver: operators
  group_by: [alertname, asset]
  # An alert that resolves within group_wait is never sent, and somwatch has already applied its delays.
  group_wait: 0s
  group_interval: 1m
  repeat_interval: 4h
  routes:
    - matchers: ['alertname="SomwatchHeartbeat"']
      receiver: heartbeat
      # A repeat waits for the first group_interval that ends after repeat_interval, which makes one minute.
      group_interval: 10s
      repeat_interval: 55s
    - matchers: ['scope="monitor"']
      receiver: maintainers

# These notify nobody until you add email_configs, webhook_configs or the like.
receivers:
  - name: operators  # the plant
  - name: maintainers  # somwatch itself
  - name: heartbeat  # an outside service that raises the alarm when the heartbeat stops

inhibit_rules:
  # One cause, one page.
  - source_matchers: ['alertname=~"SomwatchRedisDown|SomwatchWorkerDown"']
    target_matchers: ['alertname="SomwatchNotReady"']
    equal: [job]
