{{/* Writes the member clusters into each profile that has arguments for the plugin. Takes values and config, and prints nothing. */}}
{{- define "super-scheduling.configureMembers" }}
{{- $members := dict }}
{{- range $key, $member := .values.members }}
{{- $_ := set $members $key (set (pick $member "name" "kubeMaster") "kubeConfig" (printf "/etc/members/%s" $key)) }}
{{- end }}
{{- $used := false }}
{{- range .config.profiles }}
{{- range .pluginConfig }}
{{- if eq .name "MultiClusterScheduling" }}
{{- $used = true }}
{{- $_ := set . "args" (merge (dict "clusterLabel" $.values.clusterLabel "ignoredLabels" ($.values.ignoredLabels | default list) "clusterConfiguration" $members) (omit (.args | default dict) "clusterConfiguration")) }}
{{- end }}
{{- end }}
{{- end }}
{{- if not $used }}
{{- fail "multiCluster.members has no effect: in your scheduler.config.profiles, enable MultiClusterScheduling and name it under pluginConfig" }}
{{- end }}
{{- end }}

{{/* The volume and the mount of the member clusters' kubeconfigs, or nothing. A subPath would not follow a Secret's changes. A missing Secret affects only its own cluster. */}}
{{- define "super-scheduling.memberFiles" }}
{{- with .Values.multiCluster.members }}
mount: {name: members, mountPath: /etc/members, readOnly: true}
volume:
  name: members
  projected:
    sources:
    {{- range $key, $member := . }}
    - secret:
        name: {{ quote $member.secretName }}
        optional: true
        items:
        - {key: {{ $member.secretKey | default "kubeconfig" | quote }}, path: {{ quote $key }}}
    {{- end }}
{{- end }}
{{- end }}
