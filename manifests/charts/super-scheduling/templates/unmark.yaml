{{- /* A hook that takes our scheduling gates, deletion costs, annotations and preemption taints away, and restores released pods. It runs once the controller has lost its role, and so cannot put them back. */}}
{{- $hook := dict "root" . "component" "unmark" }}
{{- $metadata := include "super-scheduling.metadata" $hook | fromYaml }}
{{- $_ := set $metadata "annotations" (dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- omit $metadata "namespace" | toYaml | nindent 2 }}
rules:
- apiGroups: [""]
  resources: [nodes, pods]
  verbs: [list, patch]
{{ include "descheduler.ownerRules" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- omit $metadata "namespace" | toYaml | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $metadata.name }}}
subjects:
- {kind: ServiceAccount, name: {{ $metadata.name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- $_ := set $metadata.annotations "helm.sh/hook-weight" "1" }}
  {{- /* A Job that has failed stays, for its logs. */}}
  {{- $_ := set $metadata.annotations "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
  {{- toYaml $metadata | nindent 2 }}
spec:
  activeDeadlineSeconds: 240
  template:
    spec:
      serviceAccountName: {{ $metadata.name }}
      restartPolicy: Never
      {{- include "super-scheduling.podSettings" (dict "root" . "own" (omit .Values.controller "affinity")) | nindent 6 }}
      containers:
      - name: unmark
        {{- include "super-scheduling.program" (dict "root" . "component" "controller" "own" .Values.controller) | nindent 8 }}
        args: [unmark]
