apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: web}
spec:
  replicas: 9
  selector:
    matchLabels: {app: web}
  strategy:
    canary:
      maxUnavailable: 0
      steps:
      - setWeight: 33
      - pause: {}
  template:
    metadata:
      labels: {app: web, version: old}
      annotations: {kwok.example/start-after: 1s}
    spec:
      containers:
      - {name: main, image: example.com/app}
