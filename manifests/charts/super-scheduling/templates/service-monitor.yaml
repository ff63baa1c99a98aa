{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "super-scheduling.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "super-scheduling.labels" . | fromYaml) (.Values.serviceMonitor.labels | default dict) (include "descheduler.selectedBy" (dict "root" . "selector" "serviceMonitorSelector") | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "super-scheduling.labels" . | nindent 6 }}
  endpoints:
  - port: https
    scheme: https
    # A policy's series have the policy's namespace.
    honorLabels: true
    interval: {{ .Values.serviceMonitor.interval }}
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    # The components make their own certificates.
    tlsConfig:
      insecureSkipVerify: true
{{- end }}
