{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "super-scheduling.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "super-scheduling.labels" . | fromYaml) (.Values.prometheusRule.labels | default dict) (include "descheduler.selectedBy" (dict "root" . "selector" "ruleSelector") | fromYaml) | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "super-scheduling.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "super-scheduling.labels" . | fromYaml) (.Values.grafanaDashboard.labels | default dict) | toYaml | nindent 4 }}
data:
  super-scheduling.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
