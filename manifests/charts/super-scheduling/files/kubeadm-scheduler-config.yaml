# The configuration of our scheduler in place of kube-scheduler. It keeps kube-scheduler's lease,
# so control-plane nodes can be swapped one at a time, and serves both names.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: default-scheduler
  plugins: &plugins
    multiPoint:
      enabled:
      - name: TopologyScheduling
    filter:
      enabled:
      - name: TopologyScheduling
- schedulerName: super-scheduler
  plugins: *plugins
