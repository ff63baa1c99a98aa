# Values written for upstream's descheduler chart 0.29. They must work on ours as they are.
tolerations:
- {key: arch, operator: Equal, value: arm64, effect: NoSchedule}
service:
  enabled: true
  ipFamilyPolicy: PreferDualStack
  ipFamilies: [IPv6, IPv4]
serviceMonitor: {enabled: true}
deschedulerPolicy:
  strategies:
    RemoveDuplicates: {enabled: false}
    RemovePodsHavingTooManyRestarts: {enabled: false}
    RemovePodsViolatingNodeTaints: {enabled: false}
    RemovePodsViolatingNodeAffinity: {enabled: false}
    RemovePodsViolatingInterPodAntiAffinity: {enabled: false}
    RemovePodsViolatingTopologySpreadConstraint: {enabled: false}
    LowNodeUtilization:
      enabled: true
      params:
        nodeResourceUtilizationThresholds:
          thresholds: {cpu: 20, memory: 20, pods: 20}
          targetThresholds: {cpu: 50, memory: 50, pods: 50}
