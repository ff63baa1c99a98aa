# Six pods in zone a, one in b and two in c, and the same ratio at any other size.
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: TopologySchedulingPolicy
metadata:
  name: web
spec:
  topologyKey: topology.kubernetes.io/zone
  labelSelector:
    matchLabels: {app: web}
  deployPlacement:
  - {name: a, replicas: 6}
  - {name: b, replicas: 1}
  - {name: c, replicas: 2}
  # Without a fallback, a lost zone's pods stay Pending.
  fallback: {after: 30s}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 9
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: nginx:1.29
        resources:
          requests: {cpu: 100m, memory: 64Mi}
