apiVersion: v2
name: super-scheduling
description: Places an exact number of pods in each zone, region or node pool, and keeps it that way.
type: application
version: 0.1.0
kubeVersion: ">=1.34.0-0"
appVersion: v0.1.0
home: https://github.com/super-scheduling/super-scheduling
keywords: [scheduler, topology]
dependencies:
# charts/descheduler is a link to the chart beside this one. It renders nothing itself, and so has no condition.
- name: descheduler
  version: 0.1.0
