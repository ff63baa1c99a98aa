{{- /* As templates, the CRDs are upgraded with the chart, which those in a crds/ directory are not. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob (empty (include "super-scheduling.batch" .) | ternary "files/crds/*.yaml" "files/crds/**.yaml") }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
