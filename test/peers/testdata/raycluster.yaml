apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: train
  # Only the integration with scheduler-plugins needs this.
  labels: {ray.io/gang-scheduling-enabled: "true"}
spec:
  headGroupSpec:
    template: &template
      metadata:
        labels: {app: gang}
      spec:
        containers:
        - name: ray
          image: example.com/ray
          resources:
            limits: {cpu: "1", memory: 1Gi}
  workerGroupSpecs:
  - groupName: workers
    replicas: 3
    minReplicas: 0
    maxReplicas: 10
    template: *template
