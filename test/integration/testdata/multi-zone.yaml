# An example that was published for this API. It must keep working as it is.
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: TopologySchedulingPolicy
metadata: {name: policy-zone}
spec:
  topologyKey: failure-domain.beta.kubernetes.io/zone
  labelSelector:
    matchLabels: {cluster-test: "true"}
  deployPlacement:
  - {name: sh-1, replicas: 6}
  - {name: nj-2, replicas: 3}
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
        topology-scheduling-policy.scheduling.sigs.k8s.io: policy-zone
    spec:
      containers:
      - {name: nginx, image: "nginx:latest"}
