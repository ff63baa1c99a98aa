apiVersion: v2
name: descheduler
description: Moves pods to where their TopologySchedulingPolicy wants them, and runs upstream descheduler's plugins.
type: application
version: 0.1.0
appVersion: v0.1.0
home: https://github.com/super-scheduling/super-scheduling
keywords: [descheduler, topology]
annotations:
  # The default of image.repository, by which the main chart sees that someone has set another.
  repository: ghcr.io/super-scheduling/descheduler
