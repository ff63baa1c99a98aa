{{- $chart := .Subcharts.descheduler }}
{{- $image := dict "repository" (printf "%s/descheduler" .Values.image.registry) "tag" .Values.image.tag "pullPolicy" .Values.image.pullPolicy }}
{{- $values := set (deepCopy $chart.Values) "image" $image }}
{{- include "descheduler.fillEmptyKeys" $values }}
{{- if or $chart.Values.image.tag (ne $chart.Values.image.repository $chart.Chart.Annotations.repository) }}
{{- fail "descheduler.image has no effect here: set image.registry and image.tag" }}
{{- end }}

{{- /* The descheduler moves only the pods that are assigned a domain, and those of the schedulers in its --scheduler-config. */}}
{{- $method := include "super-scheduling.method" . }}
{{- $_ := set $values "cmdOptions" (merge $values.cmdOptions (dict "routing-method" ($method | default "Scheduler"))) }}
{{- $config := eq .Values.mode "Replacement" | ternary (.Files.Get "files/kubeadm-scheduler-config.yaml" | fromYaml) dict }}
{{- if include "super-scheduling.runsScheduler" . }}
{{- $config = include "super-scheduling.schedulerConfig" . | fromYaml }}
{{- if and (include "super-scheduling.routes" .) (or (eq $method "Scheduler") .Values.routing.allPods) }}
{{- /* A pod from before its policy has the default scheduler, but its replacement is routed to ours. */}}
{{- range $config.profiles }}
{{- if eq .schedulerName $.Values.scheduler.name }}
{{- $_ := set $config "profiles" (append $config.profiles (set (deepCopy .) "schedulerName" "default-scheduler")) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- with include "super-scheduling.memberFiles" . | fromYaml }}
{{- $_ := set $values "extraVolumes" (append $values.extraVolumes .volume) }}
{{- $_ = set $values "extraVolumeMounts" (append $values.extraVolumeMounts .mount) }}
{{- end }}

{{- $topology := "RemovePodsViolatingTopologySchedulingPolicy" }}
{{- $load := "RelieveOverloadedNodes" }}
{{- $drain := "ReplacePodsOnDrainingNodes" }}
{{- /* After `helm upgrade --reuse-values` the value may be absent. */}}
{{- $drainHelper := .Values.drainHelper | default dict }}
{{- if and $drainHelper.enabled (not $values.enabled) }}
{{- fail "drainHelper.enabled needs descheduler.enabled, because it is a plugin of the descheduler" }}
{{- end }}
{{- $policy := $values.deschedulerPolicy }}
{{- if or (hasKey $policy "profiles") (hasKey $policy "strategies") (eq $values.deschedulerPolicyAPIVersion "descheduler/v1alpha1") }}
{{- if .Values.loadwatcher.args }}
{{- fail "loadwatcher.args has no effect beside your own descheduler.deschedulerPolicy: put them in its pluginConfig, and set loadwatcher.enabled=false if you need no agent" }}
{{- end }}
{{- if .Values.moveStrategy }}
{{- fail "moveStrategy has no effect beside your own descheduler.deschedulerPolicy: put it in the args of each plugin in its pluginConfig" }}
{{- end }}
{{- if $drainHelper.args }}
{{- fail "drainHelper.args has no effect beside your own descheduler.deschedulerPolicy: put them in its pluginConfig" }}
{{- end }}
{{- if and $drainHelper.enabled (not (include "descheduler.enables" (dict "root" (dict "Values" $values) "plugin" $drain))) }}
{{- fail (printf "drainHelper.enabled has no effect beside your own descheduler.deschedulerPolicy: enable %s at balance in one of its profiles" $drain) }}
{{- end }}
{{- else }}
{{- $strategy := empty .Values.moveStrategy | ternary dict (pick .Values "moveStrategy") }}
{{- $enabled := list $topology }}
{{- $pluginConfig := list }}
{{- with $strategy }}
{{- $pluginConfig = append $pluginConfig (dict "name" $topology "args" .) }}
{{- end }}
{{- if .Values.loadwatcher.enabled }}
{{- /* --set turns a fraction into a string. */}}
{{- range $pair := (.Values.loadwatcher.args).thresholds }}
{{- range $name, $value := $pair }}
{{- if and (kindIs "string" $value) (regexMatch "^[0-9]*[.][0-9]+$" (toString $value)) }}
{{- $_ := set $pair $name (float64 $value) }}
{{- end }}
{{- end }}
{{- end }}
{{- $enabled = append $enabled $load }}
{{- $pluginConfig = append $pluginConfig (dict "name" $load "args" (merge (.Values.loadwatcher.args | default dict) $strategy)) }}
{{- end }}
{{- if $drainHelper.enabled }}
{{- $enabled = append $enabled $drain }}
{{- $pluginConfig = append $pluginConfig (dict "name" $drain "args" ($drainHelper.args | default dict)) }}
{{- end }}
{{- /* Without any, the descheduler chart's own default is the same. */}}
{{- with $pluginConfig }}
{{- $_ := set $policy "profiles" (list (dict "name" "default" "pluginConfig" . "plugins" (dict "balance" (dict "enabled" $enabled)))) }}
{{- end }}
{{- end }}
{{- /* The controller's lease and the agents' reports are there. */}}
{{- $_ = merge $values.cmdOptions (dict "namespace" .Release.Namespace) }}

{{- $name := include "super-scheduling.name" . }}
{{- $inherited := dict
  "schedulerConfig" $config
  "fullnameOverride" (printf "%s-descheduler" $name)
  "imagePullSecrets" .Values.imagePullSecrets
  "priorityClassName" (.Values.priorityClassName | default $name)
  "topologySpreadConstraints" (include "super-scheduling.spread" (include "descheduler.selector" $chart) | fromYamlArray) }}
{{- range $key, $value := $inherited }}
{{- $_ := set $values $key (get $values $key | default $value) }}
{{- end }}
{{- $_ := merge $values.service .Values.service }}
{{- $_ = merge $values.serviceMonitor (pick .Values.serviceMonitor "enabled" "interval") (dict "additionalLabels" .Values.serviceMonitor.labels) }}
{{- $context := dict "Values" $values "Chart" $chart.Chart "Release" .Release "Capabilities" .Capabilities "Template" .Template }}
{{- if not $values.enabled }}
{{- include "descheduler.untaintIfItWasOn" $context }}
{{- else }}
{{- include "descheduler.objects" $context }}
{{- if and .Values.podDisruptionBudget.enabled (eq $values.kind "Deployment") }}
{{- include "super-scheduling.budget" (dict "metadata" (include "descheduler.metadata" $context) "selector" (include "descheduler.selector" $context)) }}
{{- end }}
{{- end }}
