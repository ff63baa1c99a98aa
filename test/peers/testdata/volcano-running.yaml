# With one gang of four, these take all 8 GPUs. The Jobs have the defaults that Volcano's webhook would give them.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: tune}
spec:
  schedulerName: volcano
  queue: product
  minAvailable: 2
  maxRetry: 3
  plugins: {env: [], ssh: [], svc: []}
  policies: [{event: PodEvicted, action: RestartJob}]
  volumes: [{mountPath: /data, volumeClaim: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}]
  tasks:
  - name: worker
    replicas: 2
    minAvailable: 2
    maxRetry: 3
    template:
      metadata: {labels: {app: tune}}
      spec:
        restartPolicy: Never
        containers: [{name: main, image: example.com/app, resources: {limits: {nvidia.com/gpu: "1"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: prepare}
spec:
  schedulerName: volcano
  queue: research
  minAvailable: 1
  maxRetry: 3
  tasks:
  - name: worker
    replicas: 1
    minAvailable: 1
    maxRetry: 3
    template:
      metadata: {labels: {app: prepare}}
      spec:
        restartPolicy: Never
        containers: [{name: main, image: example.com/app, resources: {requests: {cpu: "1"}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
spec:
  replicas: 2
  selector: {matchLabels: {app: serve}}
  template:
    metadata:
      labels: {app: serve}
      annotations: {scheduling.volcano.sh/queue-name: product}
    spec:
      schedulerName: volcano
      containers: [{name: main, image: example.com/app, resources: {limits: {nvidia.com/gpu: "1"}}}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: tune}
spec: {accessModes: [ReadWriteMany], capacity: {storage: 1Gi}, hostPath: {path: /data}}
