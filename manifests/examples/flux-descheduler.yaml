# The descheduler chart alone, installed by Flux from a git tag.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: super-scheduling
  namespace: flux-system
spec:
  url: https://github.com/super-scheduling/super-scheduling
  ref: {tag: v0.1.0}
  interval: 1h
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: descheduler
  namespace: flux-system
spec:
  interval: 30m
  releaseName: descheduler
  targetNamespace: descheduler
  install: {createNamespace: true}
  chart:
    spec:
      chart: manifests/charts/descheduler
      sourceRef: {kind: GitRepository, name: super-scheduling}
  values:
    service: {enabled: true, ipFamilyPolicy: PreferDualStack}
    serviceMonitor: {enabled: true}
    deschedulerPolicy:
      profiles:
      - name: default
        pluginConfig:
        - name: LowNodeUtilization
          args:
            thresholds: {cpu: 20, memory: 20, pods: 20}
            targetThresholds: {cpu: 50, memory: 50, pods: 50}
        plugins:
          balance:
            enabled: [LowNodeUtilization]
