{{- if eq .Values.mode "Second" }}
{{- $config := include "super-scheduling.schedulerConfig" . | fromYaml }}
{{- /* Skipping the look-up of the cluster's client CA spares a role in kube-system. Scrapers use tokens. */}}
{{- $args := list "--config=/etc/super-scheduling/config.yaml" "--authentication-skip-lookup=true" "--profiling=false" }}
{{- include "super-scheduling.workload" (dict "root" . "component" "scheduler" "port" 10259 "args" $args "config" (toYaml $config)) }}
{{- include "super-scheduling.account" (dict "root" . "component" "scheduler" "lease" $config.leaderElection.resourceName) }}
{{- else if .Values.multiCluster.members }}
{{- fail "multiCluster.members needs mode=Second: a static pod cannot mount Secrets" }}
{{- end }}
