# Three zones in two regions. The e2e suites run on this one.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
- role: control-plane
- role: worker
  labels: {topology.kubernetes.io/region: east, topology.kubernetes.io/zone: a}
- role: worker
  labels: {topology.kubernetes.io/region: east, topology.kubernetes.io/zone: b, example.com/spot: "true"}
- role: worker
  labels: {topology.kubernetes.io/region: west, topology.kubernetes.io/zone: c}
