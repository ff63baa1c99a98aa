{{- $name := printf "%s-controller" (include "super-scheduling.name" .) }}
{{- $method := include "super-scheduling.method" . }}
{{- $args := list (printf "--leader-elect-resource-namespace=%s" .Release.Namespace) (printf "--routing-method=%s" ($method | default "Scheduler")) }}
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
  resources: [clustertopologyschedulingpolicies, topologyevacuations, topologyschedulingpolicies]
  verbs: [list, watch]
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [clustertopologyschedulingpolicies/status, topologyevacuations/status, topologyschedulingpolicies/status]
  verbs: [update]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [""]
  resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [replicasets, statefulsets]
  verbs: [list, watch]
# Assignments, deletion costs, and restoring released pods. An admission policy confines it to those fields.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
{{ include "descheduler.ownerRules" . }}
# The owner of a released pod.
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get]
# The copies of the policies' selectors. They are created by server-side apply, to which resourceNames applies.
- apiGroups: [""]
  resources: [podtemplates]
  resourceNames: [super-scheduling-selectors]
  verbs: [list, watch, create, patch, delete]
{{- if eq $method "NodeAffinity" }}
# What the scheduler's filters read, to tell whether a pod fits in a domain.
- apiGroups: [""]
  resources: [replicationcontrollers, services]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceclaims, resourceslices]
  verbs: [list, watch]
# Falling back: the record of outages, and replacing pods that have no node.
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [clustertopologyschedulingpolicies/status, topologyschedulingpolicies/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
{{- end }}
{{- if or (eq $method "Scheduler") (include "super-scheduling.clusterConfig" .) }}
# mastersSchedulable, and the taint of a node on which our scheduler has preempted.
- apiGroups: [""]
  resources: [nodes]
  verbs: [patch]
{{- end }}
{{- if include "super-scheduling.clusterConfig" . }}
{{ include "super-scheduling.clusterConfigRules" . }}
# Whether the default node selector is in force.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings, validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [list]
{{- end }}
{{ include "super-scheduling.servingRules" . }}
