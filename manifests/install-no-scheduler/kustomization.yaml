# The chart with scheduler.enabled=false: the cluster's own scheduler binds every pod.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- generated.yaml
