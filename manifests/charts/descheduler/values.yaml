# The names are those of kubernetes-sigs/descheduler's chart, except for schedulerConfig, extraVolumes and extraVolumeMounts.

# Deployment reacts to changes within seconds. CronJob makes one pass on each run.
# Empty means CronJob if a value such as schedule asks for one, and otherwise Deployment.
kind: ""

image:
  repository: ghcr.io/super-scheduling/descheduler
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The policy file, without its apiVersion and kind. It takes profiles (v1alpha2) or strategies (v1alpha1).
# With neither, only RemovePodsViolatingTopologySchedulingPolicy runs.
deschedulerPolicy: {}
# Empty follows from which of the two the policy has.
deschedulerPolicyAPIVersion: ""
# A KubeSchedulerConfiguration. Moves are then planned with its filters, and only for its pods.
schedulerConfig: {}

command: [/bin/descheduler]
# Further flags, without their dashes.
cmdOptions:
  v: 2

# For a Deployment.
deschedulingInterval: 5m
replicas: 1
leaderElection:
  # Also with one replica: an upgrade runs two for a moment.
  enabled: true

# For a CronJob. Without a schedule it runs every two minutes.
# schedule: "*/2 * * * *"
suspend: false

resources:
  requests: {cpu: 50m, memory: 128Mi}
podSecurityContext:
  seccompProfile:
    type: RuntimeDefault
securityContext:
  runAsNonRoot: true
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
livenessProbe:
  httpGet: {path: /healthz, port: https, scheme: HTTPS}
  timeoutSeconds: 10
priorityClassName: ""
nodeSelector: {}
affinity: {}
topologySpreadConstraints: []
tolerations: []
dnsConfig: {}
podAnnotations: {}
podLabels: {}
initContainers: []
# More ports of the container. The one that it serves on is always there.
ports: []
deploymentAnnotations: {}
cronJobAnnotations: {}
cronJobLabels: {}
jobAnnotations: {}
jobLabels: {}
# For files that the policy names, such as a token for Prometheus.
extraVolumes: []
extraVolumeMounts: []

nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
commonLabels: {}

# With one of our plugins, an admission policy limits the account to releasing and restoring pods, and forbids it to delete one.
# Turn that off if a webhook changes labels on each update, or if another program uses the account.
confined: true
# With one of our plugins, an admission policy keeps a ReplicaSet from deleting a pod that has just been released from it.
protectReleasedPods: true
rbac:
  create: true
serviceAccount:
  create: true
  name: ""
  annotations: {}

# For a Deployment.
service:
  enabled: false
  ipFamilyPolicy: ""
  # With PreferDualStack, a family that the cluster lacks is left out.
  ipFamilies: []
# For a Deployment, where the cluster has the Prometheus Operator. It brings the Service with it.
serviceMonitor:
  enabled: false
  apiVersion: monitoring.coreos.com/v1
  additionalLabels: {}
  interval: ""
  insecureSkipVerify: true
  metricRelabelings: []
  relabelings: []
