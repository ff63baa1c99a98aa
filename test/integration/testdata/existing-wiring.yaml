# How existing users wire the plugin: not at postFilter, and with every built-in filter off.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: true}
clientConnection: {kubeconfig: KUBECONFIG_PATH}
profiles:
- schedulerName: default-multicluster
  plugins:
    preFilter:
      enabled: [{name: TopologyScheduling}]
    filter:
      enabled: [{name: TopologyScheduling}]
      disabled: [{name: "*"}]
    score:
      enabled: [{name: TopologyScheduling}]
      disabled: [{name: "*"}]
    reserve:
      enabled: [{name: TopologyScheduling}]
  pluginConfig:
  - name: TopologyScheduling
    args: {kubeConfigPath: KUBECONFIG_PATH}
