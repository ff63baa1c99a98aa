{{/* The shipped configuration with the values applied. */}}
{{- define "super-scheduling.schedulerConfig" }}
{{- $config := .Files.Get (empty .Values.multiCluster.members | ternary "files/scheduler-config.yaml" "files/multicluster-scheduler-config.yaml") | fromYaml }}
{{- if include "super-scheduling.batch" . }}
{{- $config = include "super-scheduling.batchConfig" . | fromYaml }}
{{- end }}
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

{{/* The batch configuration, with one profile for our own name and one for each further name. */}}
{{- define "super-scheduling.batchConfig" }}
{{- if .Values.multiCluster.members }}
{{- fail "batch.enabled cannot be combined with multiCluster.members: gangs are not planned across clusters" }}
{{- end }}
{{- $config := .Files.Get "files/batch-scheduler-config.yaml" | fromYaml }}
{{- $profile := first $config.profiles }}
{{- $npu := dict "resourceName" .Values.batch.npu.resourceName "deviceInfoNamespace" (.Values.batch.npu.deviceInfoNamespace | default "") }}
{{- range $profile.pluginConfig }}
{{- range (.args.scoringStrategy).resources }}
{{- if eq .name "huawei.com/Ascend910" }}{{ $_ := set . "name" $npu.resourceName }}{{ end }}
{{- end }}
{{- end }}
{{- $_ := set $profile "pluginConfig" (concat $profile.pluginConfig (list
  (dict "name" "NPUTopology" "args" $npu) (dict "name" "Gang" "args" (pick .Values.batch "scheduleTimeoutSeconds" "reclaim" "preemptWholeGangs")))) }}
{{- $profiles := list $profile }}
{{- range without (.Values.batch.schedulerNames | default list | uniq) .Values.scheduler.name }}
{{- $profiles = append $profiles (set (deepCopy $profile) "schedulerName" .) }}
{{- end }}
{{- toYaml (set $config "profiles" $profiles) }}
{{- end }}
