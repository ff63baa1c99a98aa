{{- define "descheduler.access" }}
{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
{{- with pick .Values.serviceAccount "automountServiceAccountToken" }}
{{ toYaml . }}
{{- end }}
metadata:
  name: {{ include "descheduler.account" . | quote }}
  namespace: {{ include "descheduler.namespace" . | quote }}
  labels:
    {{- include "descheduler.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $name := include "descheduler.fullname" . }}
{{- include "descheduler.role" (dict "root" . "name" $name "rules" (include "descheduler.rules" .)) }}
{{- with include "descheduler.lease" . | fromYaml }}
{{- include "descheduler.role" (dict "root" $ "name" $name "namespace" .namespace "rules" (include "descheduler.leaseRules" .name)) }}
{{- end }}
{{- range .Values.deschedulerPolicy.metricsProviders }}
{{- with dig "prometheus" "authToken" "secretReference" dict . }}
{{- $rules := list (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list .name) "verbs" (list "get")) }}
{{- include "descheduler.role" (dict "root" $ "name" (printf "%s-token" $name) "namespace" .namespace "rules" (toYaml $rules)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* A role and its binding. Takes root, name, rules, and for one that is not cluster-wide, namespace. */}}
{{- define "descheduler.role" }}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") }}
{{- $metadata := set (pick . "name" "namespace") "labels" (include "descheduler.labels" .root | fromYaml) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
{{ .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name | quote }}}
subjects:
- {kind: ServiceAccount, name: {{ include "descheduler.account" .root | quote }}, namespace: {{ include "descheduler.namespace" .root | quote }}}
{{- end }}

{{- define "descheduler.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ quote . }}]
  verbs: [get, update]
{{- end }}

{{- define "descheduler.ownerRules" -}}
# The admission plugin OwnerReferencesPermissionEnforcement requires these to change a pod's owner. No pod is deleted directly.
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
- apiGroups: [apps]
  resources: [replicasets/finalizers]
  verbs: [update]
# The ReplicaSet that a released pod goes back to.
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [get]
{{- end }}

{{- define "descheduler.rules" -}}
{{- $policy := include "descheduler.policy" . -}}
- apiGroups: [""]
  resources: [namespaces, nodes, persistentvolumeclaims, pods]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [get]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# Checking the callers of /metrics.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- $topology := contains "RemovePodsViolatingTopologySchedulingPolicy" $policy }}
{{- $load := include "descheduler.watchesLoad" . }}
{{- if $topology }}
# The record of moves.
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [clustertopologyschedulingpolicies/status, topologyschedulingpolicies/status]
  verbs: [patch]
{{- end }}
{{- if $load }}
# The load taint, and real usage.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, patch]
- apiGroups: [metrics.k8s.io]
  resources: [nodes, pods]
  verbs: [list]
{{- end }}
{{- $releases := include "descheduler.releasesPods" . }}
{{- if $releases }}
# Whether a pod can be moved with a surge.
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [resourcequotas]
  verbs: [list, watch]
# Releasing a pod from its ReplicaSet, and restoring it. An admission policy confines it to that.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
{{ include "descheduler.ownerRules" . }}
{{- end }}
{{- /* Upstream's balance plugins read policies too, so as not to fight them. */}}
{{- if or $topology $releases (regexMatch "RemoveDuplicates|NodeUtilization|TopologySpreadConstraint" $policy) }}
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [clustertopologyschedulingpolicies, topologyevacuations, topologyschedulingpolicies]
  verbs: [list, watch]
# What the scheduler's filters read.
- apiGroups: [""]
  resources: [persistentvolumes, replicationcontrollers, services]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceclaims, resourceslices]
  verbs: [list, watch]
{{- end }}
{{- if or (contains "KubernetesMetrics" $policy) (contains "metricsCollector" $policy) }}
- apiGroups: [metrics.k8s.io]
  resources: [nodes, pods]
  verbs: [get]
{{- end }}
{{- end }}
