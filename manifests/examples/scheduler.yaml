# Cluster-wide settings. Every field is optional.
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: Scheduler
metadata:
  name: cluster
spec:
  profile: HighNodeUtilization
  # profileCustomizations: {dynamicResourceAllocation: Disabled}
  # defaultNodeSelector: type=user-node,region=east
  # mastersSchedulable: true
