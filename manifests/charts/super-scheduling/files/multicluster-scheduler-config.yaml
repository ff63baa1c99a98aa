# The shipped profile with MultiClusterScheduling added. Replace the member clusters with your own.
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
      - name: MultiClusterScheduling
    filter:
      enabled:
      - name: TopologyScheduling
      # These would treat a whole member cluster as one node. MultiClusterScheduling runs them in their place.
      disabled:
      - name: NodePorts
      - name: PodTopologySpread
      - name: InterPodAffinity
  pluginConfig:
  - name: MultiClusterScheduling
    args:
      hostFilters: [NodePorts, PodTopologySpread, InterPodAffinity]
      clusterLabel: clusterID
      clusterConfiguration:
        cluster1: {kubeConfig: /etc/members/cluster1}
        cluster2: {kubeConfig: /etc/members/cluster2}
