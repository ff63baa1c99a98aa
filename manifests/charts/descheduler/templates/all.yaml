{{- /* The main chart renders the same objects itself, because a subchart cannot read its parent's values. */}}
{{- if not .Values.renderedByParent }}
{{- include "descheduler.objects" . }}
{{- end }}
