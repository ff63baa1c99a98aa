# 70% in one region and 30% in the other, at any size.
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: TopologySchedulingPolicy
metadata:
  name: api
spec:
  topologyKey: topology.kubernetes.io/region
  labelSelector:
    matchLabels: {app: api}
  deployPlacement:
  - {name: east, weight: 70}
  - {name: west, weight: 30}
  fallback: {after: 1m}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 10
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
      - name: api
        image: nginx:1.29
        resources:
          requests: {cpu: 100m, memory: 64Mi}
