{{- /*
Two admission policies send members to our scheduler. Together they repeat the rule of
placement.Policies.Of, and a test compares the two. Others may send gangs, or all pods.
If they fail, the pod is admitted unchanged.
*/}}
{{- if and .Values.routing.allPods (eq .Values.mode "Second") (not (include "super-scheduling.routes" .)) }}
{{- fail "routing.allPods needs routing.enabled, and a cluster with MutatingAdmissionPolicy (Kubernetes 1.36)" }}
{{- end }}
{{- if include "super-scheduling.routes" . }}
{{- range $way := compact (list "label" "selector" (.Values.routing.allPods | default false | ternary "default" "") (empty (include "super-scheduling.batch" $) | ternary "" "gang")) }}
{{- $name := printf "%s-route-by-%s" (include "super-scheduling.name" $) $way }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "super-scheduling.labels" $ | nindent 4 }}
spec:
  failurePolicy: Ignore
  # A webhook may add the labels after our first turn.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    # Our own pods must never wait for our scheduler.
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ $.Release.Namespace | quote }}{{ if eq $way "default" }}, kube-system{{ end }}]}
  {{- if eq $way "selector" }}
  paramKind: {apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: TopologySchedulingPolicy}
  {{- end }}
  matchConditions:
  - name: asks-for-the-default-scheduler
    expression: object.spec.?schedulerName.orValue('default-scheduler') == 'default-scheduler' && object.spec.?nodeName.orValue('') == ''
  {{- if eq $way "label" }}
  - name: names-a-policy
    expression: object.metadata.?labels[?'topology-scheduling-policy.scheduling.sigs.k8s.io'].orValue('') != ''
  - name: may-join-by-label
    expression: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind == 'DaemonSet')"
  {{- else if eq $way "gang" }}
  - name: names-a-pod-group
    expression: >-
      object.metadata.?labels[?'scheduling.x-k8s.io/pod-group'].orValue('') != '' ||
      ['scheduling.k8s.io/group-name', 'scheduling.volcano.sh/group-name'].exists(key, object.metadata.?annotations[?key].orValue('') != '')
  {{- else if eq $way "default" }}
  # Our own pods may need a DaemonSet, such as the pod network's.
  - name: is-not-of-a-daemon-set
    expression: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind == 'DaemonSet')"
  {{- else }}
  - name: may-join-by-selector
    expression: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind in ['DaemonSet', 'Job'])"
  - name: selector-is-not-empty
    expression: >-
      size(params.spec.?labelSelector.?matchLabels.orValue({})) +
      size(params.spec.?labelSelector.?matchExpressions.orValue([])) > 0
  - name: has-the-labels
    expression: >-
      params.spec.?labelSelector.?matchLabels.orValue({}).all(key,
        object.metadata.?labels[?key] == optional.of(params.spec.labelSelector.matchLabels[key]))
  - name: meets-the-expressions
    expression: >-
      params.spec.?labelSelector.?matchExpressions.orValue([]).all(e,
        (e.operator in ['In', 'Exists']) ==
        (object.metadata.?labels[?e.key].hasValue() &&
          (e.operator in ['Exists', 'DoesNotExist'] || object.metadata.labels[e.key] in e.values)))
  {{- end }}
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: "[JSONPatch{op: 'add', path: '/spec/schedulerName', value: '{{ $.Values.scheduler.name }}'}]"
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "super-scheduling.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  {{- if eq $way "selector" }}
  # Each policy of the pod's namespace in turn.
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
  {{- end }}
{{- end }}
{{- end }}
