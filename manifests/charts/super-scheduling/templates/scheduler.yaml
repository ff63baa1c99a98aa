{{- if not (dig "enabled" true .Values.scheduler) }}
{{- $needs := list }}
{{- range $what, $set := dict
  "batch.enabled" (include "super-scheduling.batch" .)
  "mode=Replacement" (eq .Values.mode "Replacement")
  "multiCluster.members" .Values.multiCluster.members
  "routing.allPods" .Values.routing.allPods
  "routing.enabled=false" (not .Values.routing.enabled)
  "routing.method=Scheduler" (eq (.Values.routing.method | default "") "Scheduler")
  "scheduler.config" .Values.scheduler.config
  "scheduler.extraRules" .Values.scheduler.extraRules
  "a cluster without MutatingAdmissionPolicy (with `helm template`, pass --api-versions admissionregistration.k8s.io/v1/MutatingAdmissionPolicy)" (not (include "super-scheduling.mutates" .)) }}
{{- if $set }}{{ $needs = append $needs $what }}{{ end }}
{{- end }}
{{- with $needs }}
{{- fail (printf "scheduler.enabled=false cannot be combined with what needs our scheduler: %s" (join "; " .)) }}
{{- end }}
{{- else if eq .Values.mode "Second" }}
{{- $config := include "super-scheduling.schedulerConfig" . | fromYaml }}
{{- /* Skipping the look-up of the cluster's client CA spares a role in kube-system. Scrapers use tokens. */}}
{{- $args := list "--config=/etc/super-scheduling/config.yaml" "--authentication-skip-lookup=true" "--profiling=false" }}
{{- include "super-scheduling.workload" (dict "root" . "component" "scheduler" "port" 10259 "args" $args "config" (toYaml $config)) }}
{{- include "super-scheduling.account" (dict "root" . "component" "scheduler" "lease" $config.leaderElection.resourceName) }}
{{- else if .Values.multiCluster.members }}
{{- fail "multiCluster.members needs mode=Second: a static pod cannot mount Secrets" }}
{{- end }}
