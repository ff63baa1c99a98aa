apiVersion: v1
kind: Namespace
metadata:
  name: super-scheduling
  labels:
    pod-security.kubernetes.io/enforce: restricted
