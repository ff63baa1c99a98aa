# Cluster-wide settings. Every field is optional.
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: Scheduler
metadata:
  name: cluster
spec:
  profile: HighNodeUtilization
  profileCustomizations:
    dynamicResourceAllocation: Enabled
  defaultNodeSelector: kubernetes.io/os=linux
  mastersSchedulable: true
