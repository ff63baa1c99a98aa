{{- if dig "enabled" true .Values.scheduler }}
{{- $name := printf "%s-scheduler" (include "super-scheduling.name" .) }}
{{- $labels := include "super-scheduling.componentLabels" (dict "root" . "component" "scheduler") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
rules:
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [clustertopologyschedulingpolicies, topologyevacuations, topologyschedulingpolicies]
  verbs: [list, watch]
# Outages.
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [clustertopologyschedulingpolicies/status, topologyschedulingpolicies/status]
  verbs: [patch]
{{- if include "super-scheduling.clusterConfig" . }}
{{ include "super-scheduling.clusterConfigRules" . }}
{{- end }}
{{- with .Values.scheduler.extraRules }}
{{ toYaml . }}
{{- end }}
{{- if eq .Values.mode "Second" }}
# The rest is what kube-scheduler's own code does. Its built-in role would also give us its lease.
- apiGroups: [""]
  resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceclaims, resourceslices]
  verbs: [list, watch]
# Binding and preemption.
- apiGroups: [""]
  resources: [pods/binding]
  verbs: [create]
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# Binding volumes.
- apiGroups: [""]
  resources: [persistentvolumeclaims, persistentvolumes]
  verbs: [update]
# Allocating devices.
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [create, delete, get, update]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims/binding, resourceclaims/status]
  verbs: [patch, update]
- apiGroups: [""]
  resources: [pods/finalizers]
  verbs: [update]
{{ include "super-scheduling.servingRules" . }}
{{- else }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-scheduler"}
{{- end }}
{{- end }}
