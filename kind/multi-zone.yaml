# Three zones in one region, with two workers in zone a.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
- role: control-plane
- role: worker
  labels: {topology.kubernetes.io/region: east, topology.kubernetes.io/zone: a}
- role: worker
  labels: {topology.kubernetes.io/region: east, topology.kubernetes.io/zone: a, example.com/spot: "true"}
- role: worker
  labels: {topology.kubernetes.io/region: east, topology.kubernetes.io/zone: b}
- role: worker
  labels: {topology.kubernetes.io/region: east, topology.kubernetes.io/zone: c}
