{{/*
A hook that runs one of the descheduler's clean-up commands. Takes root, hook, command, and the rules of its role.
It has an account of its own, and runs when the descheduler's has lost the right to redo what is cleaned up.
*/}}
{{- define "descheduler.cleanupHook" }}
{{- $values := .root.Values }}
{{- if $values.rbac.create }}
{{- $name := printf "%s-%s" (include "descheduler.fullname" .root) .command }}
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
{{ .rules }}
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
      - name: {{ .command }}
        {{- include "descheduler.program" .root | nindent 8 }}
        args: [{{ .command }}]
      {{- pick $values "nodeSelector" "tolerations" "imagePullSecrets" | merge (dict "securityContext" $values.podSecurityContext) | toYaml | nindent 6 }}
{{- end }}
{{- end }}

{{/*
A hook that restores every released pod, after an uninstall or an upgrade that turns the last of our plugins off.
The main chart needs none: its controller restores them, and so does the controller's own hook.
*/}}
{{- define "descheduler.restore" }}
{{- $restore := dict "root" . "command" "restore" "rules" (include "descheduler.restoreRules" .) }}
{{- if .Values.renderedByParent }}
{{- else if include "descheduler.releasesPods" . }}
{{- include "descheduler.cleanupHook" (set $restore "hook" "post-delete") }}
{{- else if and .Release.IsUpgrade .Values.rbac.create }}
{{- /* While an upgrade is rendered, the last revision's role is still there. */}}
{{- $role := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (include "descheduler.fullname" .) }}
{{- if contains "replicasets/finalizers" (toJson $role.rules) }}
{{- include "descheduler.cleanupHook" (set $restore "hook" "post-upgrade") }}
{{- end }}
{{- end }}
{{- end }}

{{- define "descheduler.restoreRules" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, patch]
{{ include "descheduler.ownerRules" . }}
{{- end }}
