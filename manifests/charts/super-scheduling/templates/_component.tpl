{{/*
A component's Deployment, with its budget and Service.
Takes root, component, port, args, and optionally config: the text of the scheduler's config.yaml.
*/}}
{{- define "super-scheduling.workload" -}}
{{- $all := .root.Values }}
{{- $own := get $all .component }}
{{- $name := printf "%s-%s" (include "super-scheduling.name" .root) .component }}
{{- with .config }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "super-scheduling.metadata" $ | nindent 2 }}
data:
  config.yaml: |
    {{- . | nindent 4 }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "super-scheduling.metadata" . | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels:
      {{- include "super-scheduling.componentLabels" . | nindent 6 }}
  template:
    {{- include "super-scheduling.pod" (set . "own" $own) | nindent 4 }}
      {{- if .config }}
        volumeMounts:
        - {name: config, mountPath: /etc/super-scheduling, readOnly: true}
        {{- $members := include "super-scheduling.memberFiles" .root | fromYaml }}
        {{- with $members.mount }}
        - {{ toJson . }}
        {{- end }}
      volumes:
      - name: config
        configMap:
          name: {{ $name }}
      {{- with $members.volume }}
      - {{ toJson . }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
      {{- include "super-scheduling.spread" (include "super-scheduling.componentLabels" .) | trim | nindent 6 }}
{{- if $all.podDisruptionBudget.enabled }}
{{- include "super-scheduling.budget" (dict "metadata" (include "super-scheduling.metadata" .) "selector" (include "super-scheduling.componentLabels" .)) }}
{{- end }}
{{- include "super-scheduling.service" . }}
{{- end }}

{{/* Takes root, component and port. */}}
{{- define "super-scheduling.service" }}
{{- if or .root.Values.service.enabled .root.Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "super-scheduling.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "super-scheduling.componentLabels" . | nindent 4 }}
  ports:
  - {name: https, port: {{ .port }}, targetPort: https}
{{- end }}
{{- end }}

{{/*
A component's ServiceAccount, bound to the ClusterRole of the same name and to a Role.
Takes root, component, and either the Role's rules or lease: the one lease that it may hold.
*/}}
{{- define "super-scheduling.account" -}}
{{- $name := printf "%s-%s" (include "super-scheduling.name" .root) .component }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "super-scheduling.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "super-scheduling.componentLabels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .root.Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "super-scheduling.metadata" . | nindent 2 }}
rules:
{{- with .rules }}
{{ toYaml . }}
{{- else }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ .lease | quote }}]
  verbs: [get, update]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "super-scheduling.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}

{{/* The rules with which a component checks the callers of /metrics. */}}
{{- define "super-scheduling.servingRules" -}}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}

{{/* Constraints that keep a component's replicas apart where they can. Takes its selector. */}}
{{- define "super-scheduling.spread" -}}
{{- range $key := list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
- topologyKey: {{ $key }}
  maxSkew: 1
  whenUnsatisfiable: ScheduleAnyway
  matchLabelKeys: [pod-template-hash]
  labelSelector:
    matchLabels:
      {{- $ | nindent 6 }}
{{- end }}
{{- end }}

{{/* Takes metadata and selector. */}}
{{- define "super-scheduling.budget" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- .metadata | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- .selector | nindent 6 }}
{{- end }}

{{/* The rules with which a component follows the Scheduler object. */}}
{{- define "super-scheduling.clusterConfigRules" -}}
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [schedulers]
  verbs: [list, watch]
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [schedulers/status]
  verbs: [update]
{{- end }}
