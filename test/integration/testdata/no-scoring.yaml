apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
clientConnection: {kubeconfig: KUBECONFIG_PATH, qps: 500, burst: 1000}
profiles:
- schedulerName: no-scoring
  plugins:
    multiPoint:
      enabled: [{name: TopologyScheduling}]
    preScore:
      disabled: [{name: "*"}]
    score:
      disabled: [{name: "*"}]
