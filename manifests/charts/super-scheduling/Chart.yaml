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
# It renders nothing itself, and so has no condition. Helm finds it through the link charts/descheduler.
# Flux drops links, and takes it from the repository.
- name: descheduler
  version: 0.1.0
  repository: file://../descheduler
