{{/* Helm drops a key that a values file leaves empty. This puts it back, and prints nothing. Takes the values. */}}
{{- define "descheduler.fillEmptyKeys" -}}
{{- range $key := list "deschedulerPolicy" "cmdOptions" "podAnnotations" "podLabels" "commonLabels" "cronJobLabels" "podSecurityContext" }}
{{- $_ := set $ $key (get $ $key | default dict) }}
{{- end }}
{{- range $key := list "extraVolumes" "extraVolumeMounts" "extraServiceAccountVolumes" "extraServiceAccountVolumeMounts" }}
{{- $_ := set $ $key (get $ $key | default list) }}
{{- end }}
{{- end }}

{{- define "descheduler.objects" -}}
{{- include "descheduler.fillEmptyKeys" .Values -}}
{{- include "descheduler.adopt" . -}}
{{ include "descheduler.configMap" . }}
{{ include "descheduler.workload" . }}
{{ include "descheduler.access" . }}
{{ include "descheduler.confinement" . }}
{{ include "descheduler.releasedPodsPolicy" . }}
{{ include "descheduler.monitoring" . }}
{{ include "descheduler.load" . }}
{{ include "descheduler.restore" . }}
{{- end }}

{{- define "descheduler.fullname" -}}
{{- $name := .Values.nameOverride | default .Chart.Name -}}
{{- $full := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- .Values.fullnameOverride | default $full | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "descheduler.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{- define "descheduler.account" -}}
{{ .Values.serviceAccount.name | default (ternary (include "descheduler.fullname" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{- define "descheduler.selector" -}}
app.kubernetes.io/name: {{ .Values.nameOverride | default .Chart.Name | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "descheduler.labels" -}}
{{ merge (include "descheduler.selector" . | fromYaml) .Values.commonLabels | toYaml }}
{{- end }}

{{- define "descheduler.metadata" -}}
name: {{ include "descheduler.fullname" . }}
namespace: {{ include "descheduler.namespace" . | quote }}
labels:
  {{- include "descheduler.labels" . | nindent 2 }}
{{- end }}

{{/* The lease's name and namespace, or nothing without leader election. */}}
{{- define "descheduler.lease" -}}
{{- if and (eq .Values.kind "Deployment") .Values.leaderElection.enabled -}}
name: {{ .Values.leaderElection.resourceName | default (include "descheduler.fullname" .) | quote }}
namespace: {{ coalesce .Values.leaderElection.resourceNamescape .Values.leaderElection.resourceNamespace (include "descheduler.namespace" .) | quote }}
{{- end -}}
{{- end }}
