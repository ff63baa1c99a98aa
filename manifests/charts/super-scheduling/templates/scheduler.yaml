{{- if eq .Values.mode "Second" }}
{{- $config := .Files.Get "files/scheduler-config.yaml" | fromYaml }}
{{- $_ := set (first $config.profiles) "schedulerName" .Values.scheduler.name }}
{{- $_ = set $config.leaderElection "resourceName" .Values.scheduler.name }}
{{- $_ = set $config.leaderElection "resourceNamespace" .Release.Namespace }}
{{- $config = mergeOverwrite $config .Values.scheduler.config }}
{{- $served := list }}
{{- range $config.profiles }}
{{- $served = append $served (.schedulerName | default "default-scheduler") }}
{{- end }}
{{- if or (not (has .Values.scheduler.name $served)) (has "default-scheduler" $served) }}
{{- fail (printf "scheduler.config.profiles has the schedulerNames %v: one must be scheduler.name (%s), and default-scheduler is kube-scheduler's" $served .Values.scheduler.name) }}
{{- end }}
{{- /* Skipping the look-up of the cluster's client CA spares a role in kube-system. Scrapers use tokens. */}}
{{- $args := list "--config=/etc/super-scheduling/config.yaml" "--authentication-skip-lookup=true" "--profiling=false" }}
{{- include "super-scheduling.workload" (dict "root" . "component" "scheduler" "port" 10259 "args" $args "config" (toYaml $config)) }}
{{- include "super-scheduling.account" (dict "root" . "component" "scheduler" "lease" $config.leaderElection.resourceName) }}
{{- end }}
