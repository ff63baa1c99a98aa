# kube-scheduler's default profile with TopologyScheduling added.
# The scheduler runs this configuration when it has no --config.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceNamespace: super-scheduling
  resourceName: super-scheduler
profiles:
- schedulerName: super-scheduler
  plugins:
    multiPoint:
      enabled:
      - name: TopologyScheduling
    # Named here too, it filters first, so that a waiting pod's message
    # lists other filters' reasons only for the domains that it may enter.
    filter:
      enabled:
      - name: TopologyScheduling
