{{- /*
Two admission policies find the pods that belong to a policy: by its label, and by its selector. Together they repeat the
rule of placement.Policies.Of, and a test compares the two. They gate those pods, or with routing.method=Scheduler send them
to our scheduler. Further policies may send it gangs, or all pods. If one fails, the pod is admitted unchanged.

An API server that has just started may not resolve our CRD as a paramKind, and then skips the "selector" policy.
So "selector-copy" does the same from a PodTemplate, into which the controller copies a namespace's selectors.
*/}}

{{- /* CEL that tells whether a selector matches the pod. Takes the CEL of an object that has the field labelSelector. */}}
{{- define "super-scheduling.selectsPod" -}}
{{ . }}.?labelSelector.?matchLabels.orValue({}).all(key,
  object.metadata.?labels[?key] == optional.of({{ . }}.labelSelector.matchLabels[key])) &&
{{ . }}.?labelSelector.?matchExpressions.orValue([]).all(e,
  (e.operator in ['In', 'Exists']) ==
  (object.metadata.?labels[?e.key].hasValue() &&
    (e.operator in ['Exists', 'DoesNotExist'] || object.metadata.labels[e.key] in e.values))) &&
size({{ . }}.?labelSelector.?matchLabels.orValue({})) + size({{ . }}.?labelSelector.?matchExpressions.orValue([])) > 0
{{- end }}

{{- $method := include "super-scheduling.method" . }}
{{- $routes := include "super-scheduling.routes" . }}
{{- if and .Values.routing.allPods (include "super-scheduling.runsScheduler" .) (not $routes) }}
{{- fail "routing.allPods needs routing.enabled, and a cluster with MutatingAdmissionPolicy (Kubernetes 1.36)" }}
{{- end }}
{{- $ways := empty $method | ternary list (list "label" "selector" "selector-copy") }}
{{- if and $routes .Values.routing.allPods }}{{ $ways = append $ways "default" }}{{ end }}
{{- if and $routes (include "super-scheduling.batch" .) }}{{ $ways = append $ways "gang" }}{{ end }}

{{- $policyLabel := "topology-scheduling-policy.scheduling.sigs.k8s.io" }}
{{- $copyName := "super-scheduling-selectors" }}
{{- $gate := "scheduling.sigs.k8s.io/topology" }}
{{- $waitingFor := "scheduling.sigs.k8s.io/waiting-for" }}
{{- $preemptionTaint := "scheduling.sigs.k8s.io/preemption" }}
{{- $inGang := "object.metadata.?labels[?'scheduling.x-k8s.io/pod-group'].orValue('') != '' || ['scheduling.k8s.io/group-name', 'scheduling.volcano.sh/group-name'].exists(key, object.metadata.?annotations[?key].orValue('') != '')" }}

{{- range $way := $ways }}
{{- $name := printf "%s-route-by-%s" (include "super-scheduling.name" $) $way }}
{{- $bySelector := has $way (list "selector" "selector-copy") }}
{{- $gates := and (eq $method "NodeAffinity") (or (eq $way "label") $bySelector) }}
{{- $tolerates := and (eq $method "Scheduler") (ne $way "gang") }}
{{- $labels := include "super-scheduling.componentLabels" (dict "root" $ "component" (ternary "gate" "routing" $gates)) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  failurePolicy: Ignore
  # A webhook may add the labels after this policy first ran.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    # Our own pods must never wait for our scheduler or our controller.
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ $.Release.Namespace | quote }}{{ if eq $way "default" }}, kube-system{{ end }}]}
  {{- if eq $way "selector" }}
  paramKind: {apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: TopologySchedulingPolicy}
  {{- else if eq $way "selector-copy" }}
  paramKind: {apiVersion: v1, kind: PodTemplate}
  {{- end }}
  # The API server evaluates every condition, for each parameter. In one expression, the first part that is false ends the work.
  matchConditions:
  - name: applies
    expression: >-
      {{- if $bySelector }}
      {{- if eq $way "selector" }}
      {{- include "super-scheduling.selectsPod" "params.spec" | nindent 6 }} &&
      {{- else }}
      params.template.spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution.exists(term,
        {{- include "super-scheduling.selectsPod" "term" | nindent 8 }}) &&
      {{- end }}
      !object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind in ['DaemonSet', 'Job']) &&
      {{- else if eq $way "gang" }}
      ({{ $inGang }}) &&
      {{- else }}
      {{- if eq $way "label" }}
      object.metadata.?labels[?'{{ $policyLabel }}'].orValue('') != '' &&
      {{- end }}
      !object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind == 'DaemonSet') &&
      {{- end }}
      {{- if $gates }}
      !({{ $inGang }} || has(dyn(object.spec).schedulingGroup)) &&
      {{- else }}
      object.spec.?schedulerName.orValue('default-scheduler') in ['default-scheduler', '{{ $.Values.scheduler.name }}'] &&
      {{- end }}
      object.spec.?nodeName.orValue('') == ''
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        {{- if $gates }}
        (object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == '{{ $gate }}') ? [] :
          (has(object.spec.schedulingGates) ? [] : [JSONPatch{op: 'add', path: '/spec/schedulingGates', value: []}]) +
          [JSONPatch{op: 'add', path: '/spec/schedulingGates/-', value: {'name': '{{ $gate }}'}}]) +
        (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]) +
        [JSONPatch{op: 'add', path: '/metadata/labels/{{ replace "/" "~1" $waitingFor }}', value: 'controller'}]
        {{- else }}
        {{- if $tolerates }}
        (object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == '{{ $preemptionTaint }}') ? [] :
          (has(object.spec.tolerations) ? [] : [JSONPatch{op: 'add', path: '/spec/tolerations', value: []}]) +
          [JSONPatch{op: 'add', path: '/spec/tolerations/-', value: {'key': '{{ $preemptionTaint }}', 'operator': 'Exists', 'effect': 'NoSchedule'}}]) +
        {{- end }}
        [JSONPatch{op: 'add', path: '/spec/schedulerName', value: '{{ $.Values.scheduler.name }}'}]
        {{- end }}

{{- /*
Each policy of the pod's namespace is a parameter of its own, so the bindings spare that work where labels alone can tell:
for a pod that names its policy, and on reinvocation for a pod that has been gated. An empty label names no policy.
*/}}
{{- $bindings := dict $name list }}
{{- if eq $way "label" }}
{{- $bindings = dict $name (list (dict "key" $policyLabel "operator" "Exists")) }}
{{- else if $bySelector }}
{{- $notGated := $gates | ternary (list (dict "key" $waitingFor "operator" "DoesNotExist")) list }}
{{- $bindings = dict
  $name (append $notGated (dict "key" $policyLabel "operator" "DoesNotExist"))
  (printf "%s-empty-label" $name) (append $notGated (dict "key" $policyLabel "operator" "In" "values" (list ""))) }}
{{- end }}
{{- range $binding, $podLabels := $bindings }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $binding }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  policyName: {{ $name }}
  {{- with $podLabels }}
  matchResources:
    objectSelector:
      matchExpressions: {{ toJson . }}
  {{- end }}
  {{- if $bySelector }}
  paramRef:
    {{- if eq $way "selector" }}
    selector: {}
    {{- else }}
    name: {{ $copyName }}
    {{- end }}
    parameterNotFoundAction: Allow
  {{- end }}
{{- end }}

{{- /*
When the last binding that uses a built-in paramKind is deleted, the API server stops watching that kind until it restarts,
and later bindings get stale parameters. This binding keeps the watch: it matches no pod, and `kubectl topology bypass` leaves it.
*/}}
{{- if eq $way "selector-copy" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-keep-watch
  labels:
    {{- include "super-scheduling.componentLabels" (dict "root" $ "component" "routing") | nindent 4 }}
spec:
  policyName: {{ $name }}
  matchResources:
    objectSelector:
      matchExpressions:
      - {key: {{ $policyLabel }}, operator: Exists}
      - {key: {{ $policyLabel }}, operator: DoesNotExist}
  paramRef:
    name: {{ $copyName }}
    parameterNotFoundAction: Allow
{{- end }}
{{- end }}
