# An example that was published for this API. It must keep working as it is.
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: TopologySchedulingPolicy
metadata: {name: policy-cluster}
spec:
  topologyKey: cluster-name..scheduling.sigs.k8s.io
  labelSelector:
    matchLabels: {cluster-test: "true"}
  deployPlacement:
  - {name: cluster1, replicas: 6}
  - {name: cluster2, replicas: 3}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: test}
spec:
  replicas: 9
  selector:
    matchLabels: {app: env}
  template:
    metadata:
      labels:
        app: env
        cluster-test: "true"
        cluster-name..scheduling.sigs.k8s.io: policy-cluster
    spec:
      containers:
      - {name: nginx, image: "nginx:latest"}
