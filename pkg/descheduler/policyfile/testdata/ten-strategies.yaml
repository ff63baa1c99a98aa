apiVersion: descheduler/v1alpha1
kind: DeschedulerPolicy
nodeSelector: pool=main
maxNoOfPodsToEvictPerNode: 2
maxNoOfPodsToEvictPerNamespace: 5
evictLocalStoragePods: true
evictSystemCriticalPods: true
evictFailedBarePods: true
evictDaemonSetPods: true
ignorePvcPods: true
strategies:
  RemoveDuplicates:
    enabled: true
    weight: 3
    params:
      removeDuplicates: {excludeOwnerKinds: [Job]}
      namespaces: {include: [shop]}
      labelSelector: {matchLabels: {app: web}}
  LowNodeUtilization:
    enabled: true
    params:
      nodeFit: true
      namespaces: {exclude: [kube-system]}
      nodeResourceUtilizationThresholds:
        useDeviationThresholds: true
        thresholds: {cpu: 10, memory: 12.5}
        targetThresholds: {cpu: 20, memory: 20}
        numberOfNodes: 1
  HighNodeUtilization:
    enabled: true
    params:
      thresholdPriority: 1000
      nodeResourceUtilizationThresholds:
        thresholds: {pods: 20}
  RemovePodsViolatingInterPodAntiAffinity:
    enabled: true
    params: {thresholdPriorityClassName: batch}
  RemovePodsViolatingNodeAffinity:
    enabled: true
    params:
      nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]
      labelSelector: {matchExpressions: [{key: tier, operator: Exists}]}
  RemovePodsViolatingNodeTaints:
    enabled: true
    params: {includePreferNoSchedule: true, includedTaints: [dedicated]}
  RemovePodsViolatingTopologySpreadConstraint:
    enabled: true
    params: {includeSoftConstraints: true}
  RemovePodsHavingTooManyRestarts:
    enabled: true
    params:
      podsHavingTooManyRestarts: {podRestartThreshold: 100, includingInitContainers: true}
  PodLifeTime:
    enabled: true
    params:
      nodeFit: true
      podLifeTime: {maxPodLifeTimeSeconds: 86400, states: [PodInitializing], podStatusPhases: [Pending]}
  RemoveFailedPods:
    enabled: true
    params:
      failedPods: {reasons: [NodeAffinity], excludeOwnerKinds: [Job], minPodLifetimeSeconds: 3600, includingInitContainers: true}
  RemovePodsViolatingTopologySchedulingPolicy: {enabled: false}
