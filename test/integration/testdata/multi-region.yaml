# An example that was published for this API. It must keep working as it is.
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: TopologySchedulingPolicy
metadata: {name: policy-region}
spec:
  topologyKey: failure-domain.beta.kubernetes.io/region
  labelSelector:
    matchLabels: {cluster-test: "true"}
  deployPlacement:
  - {name: nj, replicas: 6}
  - {name: sh, replicas: 3}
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
        topology-scheduling-policy.scheduling.sigs.k8s.io: policy-region
    spec:
      containers:
      - {name: nginx, image: "nginx:latest"}
