{{/* The prefix of every object's name. */}}
{{- define "super-scheduling.name" -}}
{{- $name := ternary .Release.Name (printf "%s-super-scheduling" .Release.Name) (contains "super-scheduling" .Release.Name) -}}
{{- $name | trunc 48 | trimSuffix "-" -}}
{{- end }}

{{- define "super-scheduling.labels" -}}
app.kubernetes.io/name: super-scheduling
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes root and component. */}}
{{- define "super-scheduling.componentLabels" -}}
{{ include "super-scheduling.labels" .root }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{/* The metadata of a component's namespaced objects. Takes root and component. */}}
{{- define "super-scheduling.metadata" -}}
name: {{ include "super-scheduling.name" .root }}-{{ .component }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "super-scheduling.componentLabels" . | nindent 2 }}
{{- end }}

{{/* "true" if the chart runs our scheduler. After `helm upgrade --reuse-values` the value may be absent. */}}
{{- define "super-scheduling.runsScheduler" -}}
{{- if and (eq .Values.mode "Second") (dig "enabled" true .Values.scheduler) }}true{{ end -}}
{{- end }}

{{/* "true" if admission can send pods to our scheduler. */}}
{{- define "super-scheduling.routes" -}}
{{- if and (include "super-scheduling.runsScheduler" .) .Values.routing.enabled (include "super-scheduling.mutates" .) }}true{{ end -}}
{{- end }}

{{/* What admission does with the pods of a policy: NodeAffinity, Scheduler, or nothing. */}}
{{- define "super-scheduling.method" -}}
{{- $method := .Values.routing.method | default (empty .Values.multiCluster.members | ternary "NodeAffinity" "Scheduler") -}}
{{- if or (include "super-scheduling.routes" .) (and (eq $method "NodeAffinity") .Values.routing.enabled (include "super-scheduling.mutates" .)) -}}
{{- $method -}}
{{- end -}}
{{- end }}

{{/* "true" if the cluster has mutating admission policies. */}}
{{- define "super-scheduling.mutates" -}}
{{- if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" }}true{{ end -}}
{{- end }}

{{/* "true" if the Scheduler object is followed. After `helm upgrade --reuse-values` the value may be absent. */}}
{{- define "super-scheduling.clusterConfig" -}}
{{- if dig "enabled" true (.Values.clusterConfig | default dict) }}true{{ end -}}
{{- end }}

{{/* "true" if batch is on. */}}
{{- define "super-scheduling.batch" -}}
{{- if (.Values.batch).enabled }}true{{ end -}}
{{- end }}
