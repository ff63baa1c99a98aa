# Second: our scheduler runs as a Deployment beside kube-scheduler. This works on managed clusters.
# Replacement: the chart has no scheduler. You swap kube-scheduler's static pod for ours, and the
# chart lets it read policies.
mode: Second

image:
  # Each component's image is REGISTRY/COMPONENT:TAG.
  registry: ghcr.io/super-scheduling
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

crds:
  # The CRDs are upgraded with the chart, and stay when it is uninstalled.
  install: true

routing:
  # Apply the method below to each new pod that belongs to a policy.
  # It needs MutatingAdmissionPolicy, and is left out where the cluster has none.
  enabled: true
  # NodeAffinity: the controller writes the pod's domain into it as node affinity, which node autoscalers see, and any scheduler binds it.
  # Scheduler: a pod that asks for the default scheduler goes to ours, whose plugin decides. Node autoscalers cannot see that.
  # Empty means NodeAffinity, or Scheduler if there are multiCluster.members.
  method: ""
  # Send every pod to our scheduler, so that the Scheduler object's profile governs it. DaemonSet pods,
  # kube-system and our own namespace stay with kube-scheduler.
  allPods: false

clusterConfig:
  # Follow the Scheduler object. This installs the default node selector's admission policies, and lets the controller patch nodes.
  enabled: true

# Empty creates a PriorityClass just below the system's own.
priorityClassName: ""

scheduler:
  # Policies need no scheduler of ours with routing.method NodeAffinity. Batch, member clusters and the Scheduler object's profile do.
  enabled: true
  # The schedulerName of the shipped profile, and the name of the lease.
  name: super-scheduler
  # Merged over the shipped KubeSchedulerConfiguration. A list such as profiles replaces the shipped one.
  config: {}
  # Further rules for the scheduler's ClusterRole, such as those that the plugins of scheduler-plugins need.
  extraRules: []
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  extraArgs: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}
  podLabels: {}

controller:
  replicas: 2
  # An admission policy limits the controller to the labels and spec fields that it writes, and forbids it to delete pods other than those of Volcano Jobs.
  # Turn that off if a webhook changes other fields on each update.
  confined: true
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  extraArgs: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}
  podLabels: {}

# It takes every value of the descheduler chart, except that its image follows the values above.
descheduler:
  enabled: true
  replicas: 2
  # Leave this on: it lets the subchart use this chart's image, priority and scheduler configuration.
  renderedByParent: true

# How the descheduler's default policy moves a pod that is misplaced or on an overloaded node.
# Surge: the replacement starts first, where the pod's Deployment allows that. Evict: the pod is evicted first.
# Empty means Surge.
moveStrategy: ""

drainHelper:
  # Replace a pod whose disruption budget blocks the drain of its node. It adds ReplacePodsOnDrainingNodes to the descheduler's default policy.
  enabled: false
  # That plugin's arguments.
  args: {}

loadwatcher:
  # Taint hot nodes, and move a pod off overloaded ones. It adds RelieveOverloadedNodes to the descheduler's default policy.
  enabled: true
  # That plugin's arguments. The agent runs unless they name another source.
  args: {}
  agent:
    interval: 15s
    # A directory of the node to read in place of the container's own /proc. That needs a privileged namespace.
    hostProc: ""
    resources:
      requests: {cpu: 5m, memory: 32Mi}
      limits: {memory: 64Mi}
    extraArgs: []
    nodeSelector:
      kubernetes.io/os: linux
    tolerations:
    - operator: Exists
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - {key: type, operator: NotIn, values: [virtual-kubelet]}
            - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
    podAnnotations: {}
    podLabels: {}

multiCluster:
  # The label that tells which member cluster a virtual node stands for.
  clusterLabel: clusterID
  # The labels that the provider takes off a pod: tensile-kube's --ignore-labels.
  ignoredLabels: []
  # The member clusters, by their value of that label. Each names a Secret in the release's namespace:
  #   cluster1: {secretName: cluster1, secretKey: kubeconfig, kubeMaster: ""}
  members: {}

batch:
  # Gangs, fair queues, NPU rings, bin packing and Volcano's Jobs. Never run Volcano itself beside this.
  enabled: false
  # Further names that the scheduler serves.
  schedulerNames: [volcano, scheduler-plugins-scheduler]
  # How long a gang may stay partially bound before its bound pods may be deleted.
  scheduleTimeoutSeconds: 60
  npu:
    resourceName: huawei.com/Ascend910
    # Where the device plugin keeps its ConfigMaps. The scheduler may read all ConfigMaps there. Empty reads none.
    deviceInfoNamespace: kube-system

podDisruptionBudget:
  enabled: true

# A Service for each component's /metrics.
service:
  enabled: false

# A ServiceMonitor for the Prometheus Operator, with the Services that it needs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# The alert rules as a PrometheusRule, for the Prometheus Operator.
prometheusRule:
  enabled: false
  labels: {}

# The Grafana dashboard in a ConfigMap, with the label that Grafana's sidecar looks for.
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
