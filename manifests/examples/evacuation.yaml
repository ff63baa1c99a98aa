# The pods of every policy leave zone b, and move back when this is deleted.
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: TopologyEvacuation
metadata:
  name: zone-b-maintenance
spec:
  nodeSelector:
    matchLabels: {topology.kubernetes.io/zone: b}
  # To have it end by itself:
  # until: "2027-01-05T14:00:00Z"
