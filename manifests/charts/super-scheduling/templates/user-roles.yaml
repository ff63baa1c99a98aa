{{- /* Whoever may view or edit a namespace's workloads may do the same with its policies, Jobs, Commands and PodGroups. */}}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "create, delete, deletecollection, patch, update" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "super-scheduling.name" $ }}-{{ $role }}
  labels:
    {{- include "super-scheduling.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [topologyschedulingpolicies]
  verbs: [{{ $verbs }}]
{{- /* These act on every namespace, so no role here writes them. Only a ClusterRoleBinding grants this rule: their status names the workloads of all. */}}
{{- if eq $role "view" }}
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [clustertopologyschedulingpolicies, topologyevacuations]
  verbs: [{{ $verbs }}]
{{- end }}
{{- if include "super-scheduling.batch" $ }}
{{- /* Queues are cluster-scoped too, and a team that could edit its own could take the share of the others. */}}
{{- if eq $role "view" }}
- apiGroups: [scheduling.volcano.sh]
  resources: [queues]
  verbs: [{{ $verbs }}]
{{- end }}
{{- range $group, $resource := dict "batch.volcano.sh" "jobs" "bus.volcano.sh" "commands" "scheduling.volcano.sh" "podgroups" "scheduling.x-k8s.io" "podgroups" }}
- apiGroups: [{{ $group }}]
  resources: [{{ $resource }}]
  verbs: [{{ $verbs }}]
{{- end }}
{{- end }}
{{- end }}
{{- /* The kubectl plugin tells every user when a component has stopped, which its lease shows. */}}
{{- $metadata := include "super-scheduling.metadata" (dict "root" . "component" "lease-reader") }}
{{- $name := include "super-scheduling.name" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $metadata | nindent 2 }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [super-scheduling-controller, {{ .Values.scheduler.name | quote }}, {{ $name }}-descheduler]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-lease-reader}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
