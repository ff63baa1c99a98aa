{{/* Makes values that were written for upstream's chart mean the same here, or fails and names the fix. It prints nothing. */}}
{{- define "descheduler.adopt" }}
{{- $values := .Values }}
{{- /* In upstream's chart these are off if they are 0 or empty. */}}
{{- range $key := list "schedule" "timeZone" "startingDeadlineSeconds" "ttlSecondsAfterFinished" "activeDeadlineSeconds" }}
{{- if not (get $values $key) }}{{ $_ := unset $values $key }}{{ end }}
{{- end }}
{{- $cron := pick $values "schedule" "timeZone" "startingDeadlineSeconds" "successfulJobsHistoryLimit" "failedJobsHistoryLimit" "ttlSecondsAfterFinished" "activeDeadlineSeconds" }}
{{- $wantsCron := or $cron $values.suspend $values.cronJobAnnotations $values.cronJobLabels $values.jobAnnotations $values.jobLabels }}
{{- $_ := set $values "kind" ($values.kind | default (ternary "Deployment" "CronJob" (empty $wantsCron))) }}
{{- $_ = set $values "schedule" ($values.schedule | default "*/2 * * * *") }}
{{- if not $values.renderedByParent }}
{{- include "descheduler.checkImage" . }}
{{- /* Only a real cluster lists kinds, so `helm template` passes. */}}
{{- if and (.Capabilities.APIVersions.Has "apps/v1/Deployment") (contains "RemovePodsViolatingTopologySchedulingPolicy" (include "descheduler.policy" .))
  (not (.Capabilities.APIVersions.Has "scheduling.sigs.k8s.io/v1alpha1/ClusterTopologySchedulingPolicy")) }}
{{- fail "RemovePodsViolatingTopologySchedulingPolicy, which is the default here, needs the CRDs of the super-scheduling chart: install or upgrade that first, or list upstream's plugins under deschedulerPolicy.profiles" }}
{{- end }}
{{- end }}
{{- end }}

{{- define "descheduler.namesUpstreamsImage" -}}
{{- if regexMatch "^(registry.k8s.io|k8s.gcr.io)/descheduler/descheduler$" .Values.image.repository }}true{{ end -}}
{{- end }}

{{- define "descheduler.checkImage" }}
{{- $image := .Values.image }}
{{- if include "descheduler.namesUpstreamsImage" . }}
{{- else if and (hasSuffix "/descheduler/descheduler" $image.repository) (not $image.tag) }}
{{- fail "image.repository looks like a mirror of upstream's image, which does not have our version: name a copy of our image, with image.tag" }}
{{- else if and (regexMatch "^v?0[.][23][0-9][.]" ($image.tag | default "")) (ne $image.tag .Chart.AppVersion) }}
{{- fail "image.tag is a version of upstream's descheduler: remove it, and let image.repository name our image or a copy of it" }}
{{- end }}
{{- end }}

{{- define "descheduler.image" -}}
{{- if include "descheduler.namesUpstreamsImage" . -}}
{{ .Chart.Annotations.repository }}:{{ .Chart.AppVersion }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{/* The strategies that upstream's chart had, while it had any, and that Helm merged a user's into. */}}
{{- define "descheduler.upstreamStrategies" -}}
LowNodeUtilization:
  params:
    nodeResourceUtilizationThresholds:
      thresholds: {cpu: 20, memory: 20, pods: 20}
      targetThresholds: {cpu: 50, memory: 50, pods: 50}
RemoveDuplicates: {}
RemovePodsHavingTooManyRestarts:
  params:
    podsHavingTooManyRestarts: {podRestartThreshold: 100, includingInitContainers: true}
RemovePodsViolatingInterPodAntiAffinity: {}
RemovePodsViolatingNodeAffinity:
  params:
    nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]
RemovePodsViolatingNodeTaints: {}
RemovePodsViolatingTopologySpreadConstraint: {}
{{- end }}

{{/* Fails for a policy that the descheduler would reject only once it starts. Takes version and policy. */}}
{{- define "descheduler.checkPolicy" }}
{{- $old := eq .version "descheduler/v1alpha1" }}
{{- if and (hasKey .policy "strategies") (hasKey .policy "profiles") }}
{{- fail "deschedulerPolicy has both strategies and profiles: keep one" }}
{{- else if hasKey .policy (ternary "profiles" "strategies" $old) }}
{{- fail (printf "deschedulerPolicy has %s, which %s does not: remove deschedulerPolicyAPIVersion" (ternary "profiles" "strategies" $old) .version) }}
{{- end }}
{{- if not $old }}
{{- range $key, $_ := omit .policy "apiVersion" "kind" "profiles" "nodeSelector" "maxNoOfPodsToEvictPerNode" "maxNoOfPodsToEvictPerNamespace" "maxNoOfPodsToEvictTotal" "evictionFailureEventNotification" "metricsCollector" "metricsProviders" "gracePeriodSeconds" }}
{{- fail (printf "deschedulerPolicy.%s has no effect there: correct or remove it, or move it to the args of DefaultEvictor in each profile's pluginConfig" $key) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Removes each key whose value is null, at any depth, as Helm does with a chart's own defaults. It prints nothing. */}}
{{- define "descheduler.dropNulls" }}
{{- range $key, $value := . }}
{{- if kindIs "invalid" $value }}{{ $_ := unset $ $key }}{{ else if kindIs "map" $value }}{{ include "descheduler.dropNulls" $value }}{{ end }}
{{- end }}
{{- end }}

{{/* Warnings about the values, for the install notes. */}}
{{- define "descheduler.warnings" }}
{{- if include "descheduler.namesUpstreamsImage" . }}
WARNING: image.repository names upstream's image. Ours runs in its place: {{ include "descheduler.image" . }}
{{- end }}
{{- range $key, $_ := pick .Values "podDisruptionBudget" "podSecurityPolicy" }}
WARNING: {{ $key }} has no effect, as in upstream's chart today. Remove it.
{{- end }}
{{- if not (pick (.Values.deschedulerPolicy | default dict) "profiles" "strategies") }}
NOTE: only RemovePodsViolatingTopologySchedulingPolicy runs. For the seven plugins that upstream's chart runs, list them under deschedulerPolicy.profiles.
{{- end }}
{{- with (.Values.deschedulerPolicy).strategies }}
{{- $left := include "descheduler.upstreamStrategies" $ | fromYaml }}
{{- range $name, $_ := . }}{{ $_ = unset $left $name }}{{ end }}
{{- if $left }}
WARNING: upstream's chart also ran these strategies unless they were turned off. Here they run only if you enable them: {{ keys $left | sortAlpha | join ", " }}
{{- end }}
{{- end }}
{{- end }}
