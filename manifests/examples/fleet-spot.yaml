# Each Deployment and StatefulSet in the namespaces labelled tier=prod has one pod on demand, and 30% of the rest.
# Use it in place of fleet.yaml: of two cluster policies that select a pod, the older wins.
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: ClusterTopologySchedulingPolicy
metadata:
  name: spot-split
spec:
  namespaceSelector:
    matchLabels: {tier: prod}
  topologyKey: karpenter.sh/capacity-type
  deployPlacement:
  - {name: on-demand, replicas: 1, weight: 30}
  - {name: spot, weight: 70}
  fallback: {after: 3m}
