# Turns kubeadm's static pod for kube-scheduler into ours, keeping its flags, probes and credentials.
# The file's name is the one that `kubeadm upgrade --patches` looks for.
- op: replace
  path: /spec/containers/0/image
  value: ghcr.io/super-scheduling/scheduler:v0.1.0
- op: replace
  path: /spec/containers/0/command/0
  value: /bin/scheduler
- op: add
  path: /spec/containers/0/command/-
  value: --config=/etc/kubernetes/super-scheduler.yaml
- op: add
  path: /spec/volumes/-
  value:
    name: config
    hostPath: {path: /etc/kubernetes/super-scheduler.yaml, type: File}
- op: add
  path: /spec/containers/0/volumeMounts/-
  value: {name: config, mountPath: /etc/kubernetes/super-scheduler.yaml, readOnly: true}
# Only root can read kubeadm's scheduler.conf.
- op: add
  path: /spec/containers/0/securityContext
  value:
    runAsUser: 0
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
