# What ten-strategies.yaml must become.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
nodeSelector: pool=main
maxNoOfPodsToEvictPerNode: 2
maxNoOfPodsToEvictPerNamespace: 5
profiles:
- name: strategy-HighNodeUtilization
  plugins: {balance: {enabled: [HighNodeUtilization]}}
  pluginConfig:
  - name: DefaultEvictor
    args:
      <<: &evictor {evictLocalStoragePods: true, evictSystemCriticalPods: true, evictFailedBarePods: true, evictDaemonSetPods: true, ignorePvcPods: true}
      priorityThreshold: {value: 1000}
  - {name: HighNodeUtilization, args: {thresholds: {pods: 20}}}
- name: strategy-LowNodeUtilization
  plugins: {balance: {enabled: [LowNodeUtilization]}}
  pluginConfig:
  - {name: DefaultEvictor, args: {<<: *evictor, nodeFit: true}}
  - name: LowNodeUtilization
    args:
      evictableNamespaces: {exclude: [kube-system]}
      useDeviationThresholds: true
      thresholds: {cpu: 10, memory: 12.5}
      targetThresholds: {cpu: 20, memory: 20}
      numberOfNodes: 1
- name: strategy-PodLifeTime
  plugins: {deschedule: {enabled: [PodLifeTime]}}
  pluginConfig:
  - {name: DefaultEvictor, args: *evictor}
  - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 86400, states: [PodInitializing, Pending]}}
- name: strategy-RemoveDuplicates
  plugins: {balance: {enabled: [RemoveDuplicates]}}
  pluginConfig:
  - {name: DefaultEvictor, args: {<<: *evictor, labelSelector: {matchLabels: {app: web}}}}
  - {name: RemoveDuplicates, args: {excludeOwnerKinds: [Job], namespaces: {include: [shop]}}}
- name: strategy-RemoveFailedPods
  plugins: {deschedule: {enabled: [RemoveFailedPods]}}
  pluginConfig:
  - {name: DefaultEvictor, args: *evictor}
  - {name: RemoveFailedPods, args: {reasons: [NodeAffinity], excludeOwnerKinds: [Job], minPodLifetimeSeconds: 3600, includingInitContainers: true}}
- name: strategy-RemovePodsHavingTooManyRestarts
  plugins: {deschedule: {enabled: [RemovePodsHavingTooManyRestarts]}}
  pluginConfig:
  - {name: DefaultEvictor, args: *evictor}
  - {name: RemovePodsHavingTooManyRestarts, args: {podRestartThreshold: 100, includingInitContainers: true}}
- name: strategy-RemovePodsViolatingInterPodAntiAffinity
  plugins: {deschedule: {enabled: [RemovePodsViolatingInterPodAntiAffinity]}}
  pluginConfig:
  - {name: DefaultEvictor, args: {<<: *evictor, priorityThreshold: {name: batch}}}
  - {name: RemovePodsViolatingInterPodAntiAffinity}
- name: strategy-RemovePodsViolatingNodeAffinity
  plugins: {deschedule: {enabled: [RemovePodsViolatingNodeAffinity]}}
  pluginConfig:
  - {name: DefaultEvictor, args: *evictor}
  - name: RemovePodsViolatingNodeAffinity
    args:
      nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]
      labelSelector: {matchExpressions: [{key: tier, operator: Exists}]}
- name: strategy-RemovePodsViolatingNodeTaints
  plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}
  pluginConfig:
  - {name: DefaultEvictor, args: *evictor}
  - {name: RemovePodsViolatingNodeTaints, args: {includePreferNoSchedule: true, includedTaints: [dedicated]}}
- name: strategy-RemovePodsViolatingTopologySpreadConstraint
  plugins: {balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint]}}
  pluginConfig:
  - {name: DefaultEvictor, args: *evictor}
  - {name: RemovePodsViolatingTopologySpreadConstraint, args: {constraints: [DoNotSchedule, ScheduleAnyway]}}
