{{- define "descheduler.workload" }}
---
{{- if eq .Values.kind "Deployment" }}
{{- if and (gt (int .Values.replicas) 1) (not .Values.leaderElection.enabled) }}
{{- fail "more than one replica needs leaderElection.enabled, or each would evict on its own" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "descheduler.metadata" . | nindent 2 }}
  {{- with .Values.deploymentAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if not .Values.leaderElection.enabled }}
  strategy:
    type: Recreate
  {{- end }}
  selector:
    matchLabels:
      {{- include "descheduler.selector" . | nindent 6 }}
  template:
    {{- include "descheduler.pod" . | nindent 4 }}
{{- else }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- merge (include "descheduler.metadata" . | fromYaml) (dict "labels" .Values.cronJobLabels "annotations" (.Values.cronJobAnnotations | default dict)) | toYaml | nindent 2 }}
spec:
  concurrencyPolicy: Forbid
  {{- pick .Values "schedule" "timeZone" "suspend" "startingDeadlineSeconds" "successfulJobsHistoryLimit" "failedJobsHistoryLimit" | toYaml | nindent 2 }}
  jobTemplate:
    metadata:
      {{- dict "labels" (.Values.jobLabels | default dict) "annotations" (.Values.jobAnnotations | default dict) | toYaml | nindent 6 }}
    spec:
      {{- with pick .Values "ttlSecondsAfterFinished" "activeDeadlineSeconds" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      template:
        {{- include "descheduler.pod" . | nindent 8 }}
{{- end }}
{{- end }}

{{- define "descheduler.args" -}}
{{- $flags := dict "policy-config-file" "/policy-dir/policy.yaml" -}}
{{- $_ := set $flags "descheduling-interval" (ternary .Values.deschedulingInterval "0" (eq .Values.kind "Deployment")) -}}
{{- if include "descheduler.watchesLoad" . -}}
{{- $_ = set $flags "namespace" (include "descheduler.loadNamespace" .) -}}
{{- end -}}
{{- if .Values.schedulerConfig -}}
{{- $_ = set $flags "scheduler-config" "/policy-dir/scheduler-config.yaml" -}}
{{- end -}}
{{- with include "descheduler.lease" . | fromYaml -}}
{{- $_ = merge $flags (dict "leader-elect" "true" "leader-elect-resource-name" .name "leader-elect-resource-namespace" .namespace) -}}
{{- range $value, $duration := pick $.Values.leaderElection "leaseDuration" "renewDeadline" "retryPeriod" -}}
{{- $_ = set $flags (printf "leader-elect-%s" (kebabcase $value)) $duration -}}
{{- end -}}
{{- end -}}
{{- range $flag, $value := .Values.cmdOptions -}}
{{- $_ = set $flags $flag $value -}}
{{- end -}}
{{- range $flag, $value := $flags }}
- {{ ternary (printf "--%s" $flag) (printf "--%s=%v" $flag $value) (or (kindIs "invalid" $value) (eq (toString $value) "")) | quote }}
{{- end }}
{{- end }}

{{/* What every container of ours has. */}}
{{- define "descheduler.program" -}}
image: {{ include "descheduler.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{ pick .Values "command" "resources" "securityContext" | toYaml }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* A label of our pods, which must not wait for our components. Not every component knows the namespace of every other. */}}
{{- define "descheduler.optOut" -}}
scheduling.sigs.k8s.io/ignore-cluster-policies: "true"
{{- end }}

{{- define "descheduler.pod" -}}
{{- $port := get .Values.cmdOptions "secure-port" | default 10258 | int -}}
metadata:
  labels:
    {{- merge (include "descheduler.labels" . | fromYaml) (include "descheduler.optOut" . | fromYaml) .Values.podLabels | toYaml | nindent 4 }}
  annotations:
    {{- merge (dict "checksum/config" (include "descheduler.configMap" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 4 }}
spec:
  serviceAccountName: {{ include "descheduler.account" . | quote }}
  {{- with pick .Values "automountServiceAccountToken" }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- if eq .Values.kind "CronJob" }}
  restartPolicy: Never
  {{- end }}
  containers:
  - name: descheduler
    {{- include "descheduler.program" . | nindent 4 }}
    args:
    {{- include "descheduler.args" . | trim | nindent 4 }}
    ports:
    - name: https
      containerPort: {{ $port }}
    {{- range .Values.ports }}
    {{- if ne (int .containerPort) $port }}
    - {{ toJson . }}
    {{- end }}
    {{- end }}
    {{- with .Values.livenessProbe }}
    # Serving starts after the start-up checks, which may wait 25 seconds for the API server.
    startupProbe:
      {{- merge (dict "periodSeconds" 2 "failureThreshold" 30) . | toYaml | nindent 6 }}
    livenessProbe:
      {{- toYaml . | nindent 6 }}
    readinessProbe:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    volumeMounts:
    - {name: policy, mountPath: /policy-dir, readOnly: true}
    {{- with concat .Values.extraVolumeMounts .Values.extraServiceAccountVolumeMounts }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  volumes:
  {{- with concat .Values.extraVolumes .Values.extraServiceAccountVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  - name: policy
    configMap:
      name: {{ include "descheduler.fullname" . }}
  {{- $fields := pick .Values "initContainers" "priorityClassName" "nodeSelector" "affinity" "topologySpreadConstraints" "tolerations" "dnsConfig" "imagePullSecrets" }}
  {{- range $field, $value := set $fields "securityContext" .Values.podSecurityContext }}
  {{- if $value }}
  {{- dict $field $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
{{- end }}
