# A member cluster of the e2e suites. Its only node also runs pods.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
- role: control-plane
