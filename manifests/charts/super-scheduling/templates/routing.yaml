{{- /*
Three admission policies find the pods that belong to a policy: by its label, by its selector, and by the selectors of a cluster
policy. Together they repeat the rule of placement.Policies.Of, and a test compares the two. They gate those pods, or with
routing.method=Scheduler send them to our scheduler. Further policies may send it gangs, or all pods. If one fails, the pod is admitted unchanged.

An API server that has just started may not resolve our CRDs as a paramKind, and then skips the "selector" and "cluster" policies.
So "selector-copy" and "cluster-copy" do the same from a PodTemplate, into which the controller copies a namespace's selectors.
The one in our own namespace also has those of the cluster policies, as the terms that have a namespaceSelector.
*/}}

{{- /* CEL that tells whether a selector matches an object. An absent or empty one does. Takes the CEL of the selector's parent, its field, and the CEL of the object. */}}
{{- define "super-scheduling.matches" -}}
{{- $parent := index . 0 }}{{ $field := index . 1 }}{{ $object := index . 2 -}}
{{ $parent }}.?{{ $field }}.?matchLabels.orValue({}).all(key,
  {{ $object }}.metadata.?labels[?key] == optional.of({{ $parent }}.{{ $field }}.matchLabels[key])) &&
{{ $parent }}.?{{ $field }}.?matchExpressions.orValue([]).all(e,
  (e.operator in ['In', 'Exists']) ==
  ({{ $object }}.metadata.?labels[?e.key].hasValue() &&
    (e.operator in ['Exists', 'DoesNotExist'] || {{ $object }}.metadata.labels[e.key] in e.values)))
{{- end }}

{{- /* CEL that tells whether a namespaced policy selects the pod. Takes the CEL of an object that has the field labelSelector. */}}
{{- define "super-scheduling.selectsPod" -}}
{{ include "super-scheduling.matches" (list . "labelSelector" "object") }} &&
size({{ . }}.?labelSelector.?matchLabels.orValue({})) + size({{ . }}.?labelSelector.?matchExpressions.orValue([])) > 0
{{- end }}

{{- $method := include "super-scheduling.method" . }}
{{- $routes := include "super-scheduling.routes" . }}
{{- if and .Values.routing.allPods (include "super-scheduling.runsScheduler" .) (not $routes) }}
{{- fail "routing.allPods needs routing.enabled, and a cluster with MutatingAdmissionPolicy (Kubernetes 1.36)" }}
{{- end }}
{{- $ways := empty $method | ternary list (list "label" "selector" "selector-copy" "cluster" "cluster-copy") }}
{{- if and $routes .Values.routing.allPods }}{{ $ways = append $ways "default" }}{{ end }}
{{- if and $routes (include "super-scheduling.batch" .) }}{{ $ways = append $ways "gang" }}{{ end }}

{{- $policyLabel := "topology-scheduling-policy.scheduling.sigs.k8s.io" }}
{{- $copyName := "super-scheduling-selectors" }}
{{- $terms := "params.template.spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $optOut := "scheduling.sigs.k8s.io/ignore-cluster-policies" }}
{{- $gate := "scheduling.sigs.k8s.io/topology" }}
{{- $waitingFor := "scheduling.sigs.k8s.io/waiting-for" }}
{{- $preemptionTaint := "scheduling.sigs.k8s.io/preemption" }}
{{- $hasToleration := printf "object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == '%s')" $preemptionTaint }}
{{- $inGang := "object.metadata.?labels[?'scheduling.x-k8s.io/pod-group'].orValue('') != '' || ['scheduling.k8s.io/group-name', 'scheduling.volcano.sh/group-name'].exists(key, object.metadata.?annotations[?key].orValue('') != '')" }}

{{- range $way := $ways }}
{{- $name := printf "%s-route-by-%s" (include "super-scheduling.name" $) $way }}
{{- $byCluster := hasPrefix "cluster" $way }}
{{- $bySelector := or $byCluster (hasPrefix "selector" $way) }}
{{- $readsCopy := hasSuffix "-copy" $way }}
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
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ $.Release.Namespace | quote }}{{ if or $byCluster (eq $way "default") }}, kube-system{{ end }}]}
  {{- if eq $way "selector" }}
  paramKind: {apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: TopologySchedulingPolicy}
  {{- else if eq $way "cluster" }}
  paramKind: {apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: ClusterTopologySchedulingPolicy}
  {{- else if $readsCopy }}
  paramKind: {apiVersion: v1, kind: PodTemplate}
  {{- end }}
  # The API server evaluates every condition, for each parameter. In one expression, the first part that is false ends the work.
  matchConditions:
  - name: applies
    expression: >-
      {{- if $byCluster }}
      {{- /* Even an empty patch costs more than this condition, so it rules out a pod that an earlier parameter has matched. */}}
      {{- if $gates }}
      !object.metadata.?labels[?'{{ $waitingFor }}'].hasValue() &&
      {{- else }}
      !(object.spec.?schedulerName.orValue('') == '{{ $.Values.scheduler.name }}' && {{ $hasToleration }}) &&
      {{- end }}
      object.metadata.?ownerReferences.orValue([]).exists(o,
        o.?controller.orValue(false) && o.kind in ['ReplicaSet', 'StatefulSet'] && o.apiVersion.startsWith('apps/')) &&
      !request.namespace.startsWith('kube-') &&
      {{- if $readsCopy }}
      {{ $terms }}.exists(term, has(term.namespaceSelector) &&
        {{- include "super-scheduling.matches" (list "term" "labelSelector" "object") | nindent 8 }}) &&
      {{- else }}
      {{- include "super-scheduling.matches" (list "params.spec" "labelSelector" "object") | nindent 6 }} &&
      {{- end }}
      {{- else if $bySelector }}
      {{- if eq $way "selector" }}
      {{- include "super-scheduling.selectsPod" "params.spec" | nindent 6 }} &&
      {{- else }}
      {{ $terms }}.exists(term,
        {{- include "super-scheduling.selectsPod" "term" | nindent 8 }}) &&
      {{- end }}
      !object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind in ['DaemonSet', 'Job']) &&
      {{- else if eq $way "gang" }}
      ({{ $inGang }} || object.metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('') != '') &&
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
        {{- /* namespaceObject is null in matchConditions. */}}
        {{- if eq $way "cluster" }}
        !({{ include "super-scheduling.matches" (list "params.spec" "namespaceSelector" "namespaceObject") | indent 10 | trim }}) ? [] :
        {{- else if eq $way "cluster-copy" }}
        !{{ $terms }}.exists(term, has(term.namespaceSelector) &&
          {{- include "super-scheduling.matches" (list "term" "namespaceSelector" "namespaceObject") | nindent 10 }} &&
          {{- include "super-scheduling.matches" (list "term" "labelSelector" "object") | nindent 10 }}) ? [] :
        {{- end }}
        {{- if $gates }}
        (object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == '{{ $gate }}') ? [] :
          (has(object.spec.schedulingGates) ? [] : [JSONPatch{op: 'add', path: '/spec/schedulingGates', value: []}]) +
          [JSONPatch{op: 'add', path: '/spec/schedulingGates/-', value: {'name': '{{ $gate }}'}}]) +
        (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]) +
        [JSONPatch{op: 'add', path: '/metadata/labels/{{ replace "/" "~1" $waitingFor }}', value: 'controller'}]
        {{- else }}
        {{- if $tolerates }}
        ({{ $hasToleration }} ? [] :
          (has(object.spec.tolerations) ? [] : [JSONPatch{op: 'add', path: '/spec/tolerations', value: []}]) +
          [JSONPatch{op: 'add', path: '/spec/tolerations/-', value: {'key': '{{ $preemptionTaint }}', 'operator': 'Exists', 'effect': 'NoSchedule'}}]) +
        {{- end }}
        [JSONPatch{op: 'add', path: '/spec/schedulerName', value: '{{ $.Values.scheduler.name }}'}]
        {{- end }}

{{- /*
Each cluster policy, and each policy of the pod's namespace, is a parameter of its own, so the bindings spare that work where labels alone can tell:
for a pod that names its policy or opts out, and on reinvocation for a pod that has been gated. An empty label names no policy.
*/}}
{{- $bindings := dict $name list }}
{{- if eq $way "label" }}
{{- $bindings = dict $name (list (dict "key" $policyLabel "operator" "Exists")) }}
{{- else if $bySelector }}
{{- $common := $gates | ternary (list (dict "key" $waitingFor "operator" "DoesNotExist")) list }}
{{- if $byCluster }}
{{- $common = append $common (dict "key" $optOut "operator" "NotIn" "values" (list "true")) }}
{{- end }}
{{- $bindings = dict
  $name (append $common (dict "key" $policyLabel "operator" "DoesNotExist"))
  (printf "%s-empty-label" $name) (append $common (dict "key" $policyLabel "operator" "In" "values" (list ""))) }}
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
    {{- if $readsCopy }}
    name: {{ $copyName }}
    {{- else }}
    selector: {}
    {{- end }}
    {{- if eq $way "cluster-copy" }}
    namespace: {{ $.Release.Namespace | quote }}
    {{- end }}
    parameterNotFoundAction: Allow
  {{- end }}
{{- end }}

{{- /*
When the last binding that uses a built-in paramKind is deleted, the API server stops watching that kind until it restarts,
and later bindings get stale parameters. This binding keeps the watch for both copies: it matches no pod, and `kubectl topology bypass` leaves it.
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
