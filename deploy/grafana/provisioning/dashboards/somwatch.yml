apiVersion: 1
providers:
  - name: somwatch
    type: file
    options:
      path: /etc/grafana/dashboards
