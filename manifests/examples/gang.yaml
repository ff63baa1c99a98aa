# Three pods that start together or not at all, in a queue of their team's. It needs batch.enabled.
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: research
spec:
  weight: 2
  capability: {cpu: "64"}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: solver
spec:
  minMember: 3
  queue: research
---
apiVersion: batch/v1
kind: Job
metadata:
  name: solver
spec:
  parallelism: 3
  completions: 3
  template:
    metadata:
      labels: {app: solver}
      annotations:
        scheduling.k8s.io/group-name: solver
    spec:
      schedulerName: volcano
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        command: [sleep, "60"]
        resources:
          requests: {cpu: 100m}
