{{- define "descheduler.policy" -}}
{{- $policy := deepCopy (.Values.deschedulerPolicy | default dict) -}}
{{- $version := .Values.deschedulerPolicyAPIVersion | default (ternary "descheduler/v1alpha1" "descheduler/v1alpha2" (hasKey $policy "strategies")) -}}
{{- $ours := "RemovePodsViolatingTopologySchedulingPolicy" -}}
{{- include "descheduler.checkPolicy" (dict "version" $version "policy" $policy) -}}
{{- if hasKey $policy "strategies" -}}
{{- range $name, $defaults := include "descheduler.upstreamStrategies" . | fromYaml -}}
{{- $own := get ($policy.strategies | default dict) $name -}}
{{- if kindIs "map" $own -}}
{{- $_ := set $policy.strategies $name (mergeOverwrite (set $defaults "enabled" true) $own) -}}
{{- end -}}
{{- end -}}
{{- include "descheduler.dropNulls" $policy.strategies -}}
{{- else if hasKey $policy "profiles" -}}
{{- else if eq $version "descheduler/v1alpha1" -}}
{{- $_ := set $policy "strategies" (dict $ours (dict "enabled" true)) -}}
{{- else -}}
{{- $_ := set $policy "profiles" (list (dict "name" "default" "plugins" (dict "balance" (dict "enabled" (list $ours))))) -}}
{{- end -}}
{{- merge (dict "apiVersion" $version "kind" "DeschedulerPolicy") $policy | toYaml -}}
{{- end }}

{{/* "true" if the policy enables one of our plugins. Takes root and plugin. */}}
{{- define "descheduler.enables" -}}
{{- $policy := include "descheduler.policy" .root | fromYaml }}
{{- $on := and (kindIs "map" $policy.strategies) (get $policy.strategies .plugin | default dict).enabled }}
{{- range $policy.profiles }}
{{- $enabled := concat (((.plugins).balance).enabled | default list) (((.plugins).deschedule).enabled | default list) }}
{{- $on = or $on (has $.plugin $enabled) }}
{{- end }}
{{- if $on }}true{{ end -}}
{{- end }}

{{/* Not empty if the policy enables any of our plugins. Each of them can release a pod from its ReplicaSet. */}}
{{- define "descheduler.releasesPods" -}}
{{- range list "RemovePodsViolatingTopologySchedulingPolicy" "RelieveOverloadedNodes" "ReplacePodsOnDrainingNodes" }}
{{- include "descheduler.enables" (dict "root" $ "plugin" .) }}
{{- end }}
{{- end }}

{{- define "descheduler.configMap" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "descheduler.metadata" . | nindent 2 }}
data:
  policy.yaml: |
    {{- /* As in upstream's chart, the policy may have templates. */}}
    {{- tpl (include "descheduler.policy" .) . | nindent 4 }}
  {{- /* The kubectl plugin reads it here. */}}
  {{- with get .Values.cmdOptions "routing-method" }}
  routing-method: {{ quote . }}
  {{- end }}
  {{- with .Values.schedulerConfig }}
  scheduler-config.yaml: |
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
