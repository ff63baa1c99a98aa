# Values for the main chart: load from Prometheus, with the token in the Secret prometheus-token. No agent runs.
loadwatcher:
  args:
    source: Prometheus
    thresholds:
      load: {}
      cpu: {hot: 85}
    prometheus:
      url: https://prometheus.example.com
      tokenFile: /etc/prometheus/token
descheduler:
  extraVolumes:
  - name: prometheus
    secret: {secretName: prometheus-token}
  extraVolumeMounts:
  - {name: prometheus, mountPath: /etc/prometheus, readOnly: true}
