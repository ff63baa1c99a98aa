{{/* The shipped configuration with the values applied. */}}
{{- define "super-scheduling.schedulerConfig" }}
{{- $config := .Files.Get (empty .Values.multiCluster.members | ternary "files/scheduler-config.yaml" "files/multicluster-scheduler-config.yaml") | fromYaml }}
{{- $_ := set (first $config.profiles) "schedulerName" .Values.scheduler.name }}
{{- $_ = set $config.leaderElection "resourceName" .Values.scheduler.name }}
{{- $_ = set $config.leaderElection "resourceNamespace" .Release.Namespace }}
{{- $config = mergeOverwrite $config (deepCopy (.Values.scheduler.config | default dict)) }}
{{- if .Values.multiCluster.members }}
{{- include "super-scheduling.configureMembers" (dict "values" .Values.multiCluster "config" $config) }}
{{- end }}
{{- $served := list }}
{{- range $config.profiles }}
{{- $served = append $served (.schedulerName | default "default-scheduler") }}
{{- end }}
{{- if or (not (has .Values.scheduler.name $served)) (has "default-scheduler" $served) }}
{{- fail (printf "scheduler.config.profiles has the schedulerNames %v: one must be scheduler.name (%s), and default-scheduler is kube-scheduler's" $served .Values.scheduler.name) }}
{{- end }}
{{- toYaml $config }}
{{- end }}
