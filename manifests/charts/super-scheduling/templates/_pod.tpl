{{/*
A component's pod template. It ends inside the container, so that the caller can add to that and then to the pod.
Takes root, component, port, args, own: the component's values, and optionally config.
*/}}
{{- define "super-scheduling.pod" -}}
{{- $all := .root.Values }}
{{- $own := .own }}
{{- $name := printf "%s-%s" (include "super-scheduling.name" .root) .component -}}
metadata:
  labels:
    {{- merge (include "super-scheduling.componentLabels" . | fromYaml) (include "descheduler.optOut" . | fromYaml) ($own.podLabels | default dict) | toYaml | nindent 4 }}
  {{- $annotations := deepCopy ($own.podAnnotations | default dict) }}
  {{- with .config }}
  {{- $_ := set $annotations "checksum/config" (sha256sum .) }}
  {{- end }}
  {{- /* A watch outlives its permission, so turning the feature off restarts the pods. */}}
  {{- if not (include "super-scheduling.clusterConfig" .root) }}
  {{- $_ := set $annotations "scheduling.sigs.k8s.io/cluster-config" "off" }}
  {{- end }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ $name }}
  priorityClassName: {{ $all.priorityClassName | default (include "super-scheduling.name" .root) | quote }}
  {{- include "super-scheduling.podSettings" . | nindent 2 }}
  containers:
  - name: {{ .component }}
    {{- include "super-scheduling.program" . | nindent 4 }}
    args:
    {{- concat .args ($own.extraArgs | default list) | toYaml | nindent 4 }}
    ports:
    - name: https
      containerPort: {{ .port }}
    # Serving starts after the start-up checks, which may wait 25 seconds for the API server.
    startupProbe:
      httpGet: {path: /healthz, port: https, scheme: HTTPS}
      periodSeconds: 2
      timeoutSeconds: 5
      failureThreshold: 30
    livenessProbe:
      httpGet: {path: /healthz, port: https, scheme: HTTPS}
      timeoutSeconds: 10
    readinessProbe:
      httpGet: {path: /readyz, port: https, scheme: HTTPS}
      periodSeconds: 5
      timeoutSeconds: 5
{{- end }}

{{/* What every pod of ours has. Takes root and own. */}}
{{- define "super-scheduling.podSettings" -}}
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
{{- range $field, $value := dict "nodeSelector" .own.nodeSelector "tolerations" .own.tolerations "affinity" .own.affinity "imagePullSecrets" .root.Values.imagePullSecrets }}
{{- with $value }}
{{ $field }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container of ours has. Takes root, component and own. */}}
{{- define "super-scheduling.program" -}}
image: {{ printf "%s/%s:%s" .root.Values.image.registry .component (.root.Values.image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
command:
- /bin/{{ .component }}
resources:
  {{- toYaml .own.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
