# Six pods in one member cluster and three in another. If one is lost or full, its pods go to the other.
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: TopologySchedulingPolicy
metadata:
  name: web
spec:
  topologyKey: clusterID
  labelSelector:
    matchLabels: {app: web}
  deployPlacement:
  - {name: cluster1, replicas: 6}
  - {name: cluster2, replicas: 3}
  fallback: {after: 1m}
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
      labels: {app: web, virtual-pod: "true"}
    spec:
      schedulerName: super-scheduler
      # Most providers taint their virtual nodes.
      tolerations:
      - {key: virtual-kubelet.io/provider, operator: Exists}
      containers:
      - name: main
        image: nginx:1.29
        resources:
          requests: {cpu: 100m, memory: 64Mi}
