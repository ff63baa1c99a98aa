{{- $name := printf "%s-controller" (include "super-scheduling.name" .) }}
{{- $args := list (printf "--leader-elect-resource-namespace=%s" .Release.Namespace) }}
{{- if include "super-scheduling.batch" . }}
{{- $args = concat $args (list "--batch" (printf "--job-scheduler-name=%s" .Values.scheduler.name)) }}
{{- end }}
{{- include "super-scheduling.workload" (dict "root" . "component" "controller" "port" 10262 "args" $args) }}
{{- include "super-scheduling.account" (dict "root" . "component" "controller" "lease" "super-scheduling-controller") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "super-scheduling.componentLabels" (dict "root" . "component" "controller") | nindent 4 }}
rules:
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [topologyschedulingpolicies]
  verbs: [list, watch]
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [topologyschedulingpolicies/status]
  verbs: [update]
- apiGroups: [""]
  resources: [nodes, persistentvolumeclaims, persistentvolumes, pods]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [replicasets, statefulsets]
  verbs: [list, watch]
# Deletion costs.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
{{- if include "super-scheduling.clusterConfig" . }}
{{ include "super-scheduling.clusterConfigRules" . }}
# mastersSchedulable.
- apiGroups: [""]
  resources: [nodes]
  verbs: [patch]
# Whether the default node selector is in force.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings, validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [list]
{{- end }}
{{ include "super-scheduling.servingRules" . }}
