# The chart with routing.method=Scheduler: the pods of a policy go to our scheduler.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- generated.yaml
