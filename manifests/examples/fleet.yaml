# Each Deployment and StatefulSet in the namespaces labelled tier=prod is spread evenly over the zones that nodes have.
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: ClusterTopologySchedulingPolicy
metadata:
  name: even-zones
spec:
  namespaceSelector:
    matchLabels: {tier: prod}
  topologyKey: topology.kubernetes.io/zone
