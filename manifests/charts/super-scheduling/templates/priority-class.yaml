{{- if not .Values.priorityClassName }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "super-scheduling.name" . }}
  labels:
    {{- include "super-scheduling.labels" . | nindent 4 }}
description: For super-scheduling's own pods. Some managed clusters keep the system classes to kube-system.
value: 1000000000
{{- end }}
