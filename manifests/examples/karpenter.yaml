# 70% of the pods on spot nodes and 30% on demand. The spread constraint applies inside each part.
# The NodePool must offer both capacity types.
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: TopologySchedulingPolicy
metadata:
  name: shop
spec:
  topologyKey: karpenter.sh/capacity-type
  labelSelector:
    matchLabels: {app: shop}
  deployPlacement:
  - {name: spot, weight: 70}
  - {name: on-demand, weight: 30}
  # Longer than a new node takes to become Ready.
  fallback: {after: 3m, domains: [on-demand]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 10
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app: shop}
      containers:
      - name: shop
        image: nginx:1.29
        resources:
          requests: {cpu: 500m, memory: 64Mi}
