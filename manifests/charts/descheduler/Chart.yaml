apiVersion: v2
name: descheduler
description: Moves pods to where their TopologySchedulingPolicy wants them, and runs upstream descheduler's plugins.
type: application
version: 0.1.0
appVersion: v0.1.0
home: https://github.com/super-scheduling/super-scheduling
keywords: [descheduler, topology]
