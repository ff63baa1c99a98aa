# What a platform team's users run. No pod template names a scheduler. Zone b of kind/multi-region.yaml is the spot pool.
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: TopologySchedulingPolicy
metadata: {name: web}
spec:
  topologyKey: topology.kubernetes.io/zone
  labelSelector: {matchLabels: {app: web}}
  deployPlacement:
  - {name: spot, replicas: 2, nodeSelector: {matchLabels: {example.com/spot: "true"}}}
  - {name: a, replicas: 3}
  - {name: c, replicas: 1}
  fallback: {after: 2s, domains: [a]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 6
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      tolerations:
      - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
      containers:
      - {name: main, image: localhost/e2e/workload:latest, imagePullPolicy: Never}
---
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: TopologySchedulingPolicy
metadata: {name: db}
spec:
  topologyKey: topology.kubernetes.io/zone
  labelSelector: {matchLabels: {app: db}}
  deployPlacement:
  - {name: a, replicas: 2}
  - {name: c, replicas: 1}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 3
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
      - {name: main, image: localhost/e2e/workload:latest, imagePullPolicy: Never}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata: {name: train}
spec: {minMember: 3}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: 3
  completions: 3
  template:
    metadata:
      labels: {app: train}
      annotations: {scheduling.k8s.io/group-name: train}
    spec:
      nodeSelector: {topology.kubernetes.io/region: east}
      restartPolicy: Never
      containers:
      - {name: main, image: localhost/e2e/workload:latest, imagePullPolicy: Never}
