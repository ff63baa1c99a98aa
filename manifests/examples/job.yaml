# A launcher and two workers that start together and find each other. It needs batch.enabled.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: train
spec:
  plugins: {env: [], svc: [], ssh: []}
  policies:
  - {event: PodEvicted, action: RestartJob}
  tasks:
  - name: launcher
    replicas: 1
    policies:
    - {event: TaskCompleted, action: CompleteJob}
    template:
      spec:
        restartPolicy: Never
        containers:
        - name: main
          image: busybox
          command: [sh, -c, 'cat /etc/volcano/worker.host; sleep 10']
  - name: worker
    replicas: 2
    template:
      spec:
        restartPolicy: Never
        containers:
        - name: main
          image: busybox
          command: [sh, -c, 'echo "worker $VC_TASK_INDEX of $VC_WORKER_NUM"; sleep 3600']
