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

{{/*
A hook that removes the load taint from every node. Takes root and hook.
It has an account of its own, and runs when the descheduler's may no longer add the taint.
*/}}
{{- define "descheduler.untaint" }}
{{- $values := .root.Values }}
{{- if $values.rbac.create }}
{{- $name := printf "%s-untaint" (include "descheduler.fullname" .root) }}
{{- $namespace := include "descheduler.namespace" .root }}
{{- $annotations := dict "helm.sh/hook" .hook "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{- $metadata := dict "name" $name "annotations" $annotations "labels" (include "descheduler.labels" .root | fromYaml) }}
{{- $namespaced := set (deepCopy $metadata) "namespace" $namespace }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $namespaced | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
subjects:
- {kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote $namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- $_ := set $namespaced.annotations "helm.sh/hook-weight" "1" }}
  {{- /* A Job that has failed stays, for its logs. */}}
  {{- $_ := set $namespaced.annotations "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
  {{- toYaml $namespaced | nindent 2 }}
spec:
  activeDeadlineSeconds: 120
  template:
    spec:
      serviceAccountName: {{ quote $name }}
      restartPolicy: Never
      containers:
      - name: untaint
        {{- include "descheduler.program" .root | nindent 8 }}
        args: [untaint]
      {{- pick $values "nodeSelector" "tolerations" "imagePullSecrets" | merge (dict "securityContext" $values.podSecurityContext) | toYaml | nindent 6 }}
{{- end }}
{{- end }}
