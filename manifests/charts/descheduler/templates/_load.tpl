{{/* "true" if the policy has the plugin that moves pods off overloaded nodes. */}}
{{- define "descheduler.watchesLoad" -}}
{{ include "descheduler.enables" (dict "root" . "plugin" "RelieveOverloadedNodes") }}
{{- end }}

{{/* Where the agents' reports and the record of moves are. */}}
{{- define "descheduler.loadNamespace" -}}
{{ .Values.cmdOptions.namespace | default (include "descheduler.namespace" .) }}
{{- end }}

{{- define "descheduler.load" }}
{{- if include "descheduler.watchesLoad" . }}
{{- $namespace := include "descheduler.loadNamespace" . }}
---
# The descheduler fills it with its record of moves for load.
apiVersion: v1
kind: ConfigMap
metadata:
  name: load-moves
  namespace: {{ quote $namespace }}
  labels:
    {{- include "descheduler.labels" . | nindent 4 }}
{{- if .Values.rbac.create }}
{{- include "descheduler.role" (dict "root" . "name" (printf "%s-load" (include "descheduler.fullname" .)) "namespace" $namespace "rules" (include "descheduler.loadRules" .)) }}
{{- end }}
{{- include "descheduler.untaint" (dict "root" . "hook" "post-delete") }}
{{- else }}
{{- include "descheduler.untaintIfItWasOn" . }}
{{- end }}
{{- end }}

{{- define "descheduler.loadRules" -}}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [load-moves]
  verbs: [get, update]
# The agents' reports.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list]
{{- end }}

{{/* For an upgrade after which the plugin is off. While that is rendered, the last revision's record is still there. */}}
{{- define "descheduler.untaintIfItWasOn" }}
{{- if .Release.IsUpgrade }}
{{- $record := lookup "v1" "ConfigMap" (include "descheduler.loadNamespace" .) "load-moves" }}
{{- if eq (dig "metadata" "labels" "app.kubernetes.io/instance" "" $record) .Release.Name }}
{{- include "descheduler.untaint" (dict "root" . "hook" "post-upgrade") }}
{{- end }}
{{- end }}
{{- end }}

{{/* A hook that removes the load taint from every node. Takes root and hook. */}}
{{- define "descheduler.untaint" }}
{{- include "descheduler.cleanupHook" (dict "root" .root "hook" .hook "command" "untaint" "rules" (include "descheduler.untaintRules" .)) }}
{{- end }}

{{- define "descheduler.untaintRules" -}}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, patch]
{{- end }}
