# Volcano does not admit this Job while the GPUs are taken, so it has no pods.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: later}
spec:
  schedulerName: volcano
  queue: product
  minAvailable: 3
  maxRetry: 3
  tasks:
  - name: worker
    replicas: 3
    minAvailable: 3
    maxRetry: 3
    template:
      metadata: {labels: {app: later}}
      spec:
        restartPolicy: Never
        containers: [{name: main, image: example.com/app, resources: {requests: {nvidia.com/gpu: "1"}, limits: {nvidia.com/gpu: "1"}}}]
