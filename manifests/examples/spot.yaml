# Three pods on demand, and the rest on spot nodes. On-demand nodes have no label of their own.
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: TopologySchedulingPolicy
metadata:
  name: worker
spec:
  labelSelector:
    matchLabels: {app: worker}
  deployPlacement:
  - name: on-demand
    replicas: 3
    weight: 0
    nodeSelector:
      matchExpressions:
      - {key: example.com/spot, operator: DoesNotExist}
  - name: spot
    weight: 1
    nodeSelector:
      matchLabels: {example.com/spot: "true"}
  # When spot nodes run out, use more on-demand ones.
  fallback: {after: 2m, domains: [on-demand]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 10
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      containers:
      - name: worker
        image: nginx:1.29
        resources:
          requests: {cpu: 100m, memory: 64Mi}
