# Our plugin with every argument at its default, beside one of upstream's.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: default
  pluginConfig:
  - name: DefaultEvictor
    args:
      # By default, pods with an emptyDir are never evicted.
      podProtections:
        defaultDisabled: [PodsWithLocalStorage]
  - name: RemovePodsViolatingTopologySchedulingPolicy
    args:
      moveStrategy: Surge
      probeTimeout: 10m
      maxConcurrentMoves: 10
      maxUnavailable: 10%
      nodeStableFor: 1m
      moveJobs: false
      replacementTimeout: 1m
      missBackoff: 30s
  plugins:
    balance:
      enabled: [RemovePodsViolatingTopologySchedulingPolicy]
    deschedule:
      enabled: [RemovePodsViolatingNodeTaints]
