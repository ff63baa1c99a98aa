# The shipped profile with gangs, fair queues, NPU rings and bin packing. It needs the CRDs of manifests/crds/batch,
# and a controller that runs with --batch.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceNamespace: super-scheduling
  resourceName: super-scheduler
profiles:
- schedulerName: super-scheduler
  plugins: &plugins
    multiPoint:
      # In this order, FairQueue rejects a pod before its gang is planned, and Gang preempts last.
      enabled:
      - name: FairQueue
      - name: TopologyScheduling
      - name: NPUTopology
        weight: 40
      - name: Gang
      - name: NodeResourcesFit
        weight: 5
      # Gang does the work of the first two. The third would work against packing.
      disabled:
      - name: PrioritySort
      - name: DefaultPreemption
      - name: NodeResourcesBalancedAllocation
    filter:
      enabled:
      - name: TopologyScheduling
  pluginConfig: &pluginConfig
  - name: NodeResourcesFit
    args:
      scoringStrategy:
        type: MostAllocated
        resources:
        - {name: cpu, weight: 1}
        - {name: memory, weight: 1}
        - {name: nvidia.com/gpu, weight: 5}
        - {name: amd.com/gpu, weight: 5}
        - {name: huawei.com/Ascend910, weight: 5}
  # Without Kubernetes' default constraints, which would spread the pods of a ReplicaSet, a StatefulSet or a Service.
  - name: PodTopologySpread
    args:
      defaultingType: List
# Volcano's manifests name the first of these, and KubeRay forces one or the other.
- {schedulerName: volcano, plugins: *plugins, pluginConfig: *pluginConfig}
- {schedulerName: scheduler-plugins-scheduler, plugins: *plugins, pluginConfig: *pluginConfig}
