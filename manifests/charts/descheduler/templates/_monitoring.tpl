{{- define "descheduler.monitoring" }}
{{- $monitor := .Values.serviceMonitor }}
{{- if and (eq .Values.kind "Deployment") (or .Values.service.enabled $monitor.enabled) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "descheduler.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  {{- with .Values.service.ipFamilyPolicy }}
  ipFamilyPolicy: {{ . }}
  {{- end }}
  {{- with include "descheduler.ipFamilies" . | fromYamlArray }}
  ipFamilies:
  {{- toYaml . | nindent 2 }}
  {{- end }}
  selector:
    {{- include "descheduler.selector" . | nindent 4 }}
  ports:
  - {name: http-metrics, port: 10258, targetPort: https}
{{- if and $monitor.enabled (or .Values.renderedByParent (.Capabilities.APIVersions.Has $monitor.apiVersion)) }}
---
apiVersion: {{ $monitor.apiVersion }}
kind: ServiceMonitor
metadata:
  name: {{ include "descheduler.fullname" . }}
  namespace: {{ $monitor.namespace | default (include "descheduler.namespace" .) | quote }}
  labels:
    {{- merge (include "descheduler.labels" . | fromYaml) $monitor.additionalLabels (include "descheduler.selectedBy" (dict "root" . "selector" "serviceMonitorSelector") | fromYaml) | toYaml | nindent 4 }}
spec:
  namespaceSelector:
    matchNames: [{{ include "descheduler.namespace" . | quote }}]
  selector:
    matchLabels:
      {{- include "descheduler.selector" . | nindent 6 }}
  endpoints:
  - port: http-metrics
    scheme: https
    # The metrics' own namespace label is that of the evicted pod.
    honorLabels: {{ dig "honorLabels" true $monitor }}
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    tlsConfig:
      insecureSkipVerify: {{ $monitor.insecureSkipVerify }}
      {{- with $monitor.serverName }}
      serverName: {{ quote . }}
      {{- end }}
    {{- range $field, $value := pick $monitor "interval" "metricRelabelings" "relabelings" }}
    {{- if $value }}
    {{- tpl (dict $field $value | toYaml) $ | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The API server rejects a family that the cluster lacks, even if dual-stack is only preferred. */}}
{{- define "descheduler.ipFamilies" -}}
{{- $families := .Values.service.ipFamilies -}}
{{- if and $families (eq .Values.service.ipFamilyPolicy "PreferDualStack") (.Capabilities.APIVersions.Has "networking.k8s.io/v1/ServiceCIDR") -}}
{{- $cidrs := dig "spec" "cidrs" list (lookup "networking.k8s.io/v1" "ServiceCIDR" "" "kubernetes") -}}
{{- if eq (len $cidrs) 1 -}}
{{- $families = without $families (ternary "IPv4" "IPv6" (contains ":" (first $cidrs))) -}}
{{- end -}}
{{- end -}}
{{- toYaml $families -}}
{{- end }}

{{/*
The labels that the cluster's Prometheus selects an object by, if it has exactly one: kube-prometheus-stack's
wants its own release's. Takes root and the name of the selector.
*/}}
{{- define "descheduler.selectedBy" -}}
{{- if .root.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/Prometheus" -}}
{{- $all := (lookup "monitoring.coreos.com/v1" "Prometheus" "" "").items | default list -}}
{{- if eq (len $all) 1 -}}
{{- dig "spec" .selector "matchLabels" dict (first $all) | toYaml -}}
{{- end -}}
{{- end -}}
{{- end }}
