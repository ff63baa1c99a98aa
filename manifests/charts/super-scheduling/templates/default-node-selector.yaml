{{- /*
One policy merges the default node selector into new pods, and one rejects what cannot be merged. The controller
finds them by their labels. They fail open, or no pod could be created while the API server lacks the CRD.
*/}}
{{- define "super-scheduling.nodeSelectorPolicy" }}
failurePolicy: Ignore
paramKind: {apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: Scheduler}
matchConstraints:
  resourceRules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ .Release.Namespace | quote }}]}
matchConditions:
- name: is-not-a-mirror-pod
  expression: "!object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()"
- name: is-not-of-a-daemon-set
  expression: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind == 'DaemonSet')"
variables:
- name: annotation
  expression: namespaceObject.metadata.?annotations[?'openshift.io/node-selector']
- name: text
  expression: string(variables.annotation.orValue(params.?spec.?defaultNodeSelector.orValue(''))).trim()
- name: pairs
  # OpenShift's documentation writes an empty value as "".
  expression: >-
    variables.text == '' || size(variables.text) > 1024 ? [] :
    variables.text.split(',').map(p, p.split('=').map(part, part.trim() == '""' ? '' : part.trim()))
- name: wellFormed
  expression: >-
    size(variables.text) <= 1024 && size(variables.pairs) < 64 &&
    variables.pairs.all(p, size(p) == 2 &&
      !format.qualifiedName().validate(p[0]).hasValue() && !format.labelValue().validate(p[1]).hasValue() &&
      variables.pairs.exists_one(other, other[0] == p[0]))
- name: own
  expression: object.spec.?nodeSelector.orValue({})
{{- end }}

{{- if and (include "super-scheduling.clusterConfig" .) (include "super-scheduling.mutates" .) }}
{{- $name := printf "%s-default-node-selector" (include "super-scheduling.name" .) }}
{{- $labels := include "super-scheduling.componentLabels" (dict "root" . "component" "default-node-selector") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  {{- include "super-scheduling.nodeSelectorPolicy" . | trim | nindent 2 }}
  # A webhook may replace the selector after this policy first ran.
  reinvocationPolicy: IfNeeded
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        !variables.wellFormed || size(variables.pairs) == 0 ? [] :
        (size(variables.own) > 0 ? [] : [JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {}}]) +
        variables.pairs.filter(p, !(p[0] in variables.own)).map(p,
          JSONPatch{op: 'add', path: '/spec/nodeSelector/' + jsonpatch.escapeKey(p[0]), value: p[1]})
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  {{- include "super-scheduling.nodeSelectorPolicy" . | trim | nindent 2 }}
  - name: source
    expression: >-
      variables.annotation.hasValue() ?
      'the annotation openshift.io/node-selector of namespace ' + request.namespace : 'the defaultNodeSelector of the Scheduler named cluster'
  - name: conflicts
    expression: "!variables.wellFormed ? [] : variables.pairs.filter(p, p[0] in variables.own && variables.own[p[0]] != p[1])"
  validations:
  - expression: variables.wellFormed
    messageExpression: >-
      variables.source + ' is malformed: write comma-separated key=value with each label key once, such as type=user-node,region=east, with fewer than 64 keys and at most 1024 characters'
  - expression: size(variables.conflicts) == 0
    messageExpression: >-
      "the pod's nodeSelector has " + variables.conflicts.map(p, p[0] + '=' + variables.own[p[0]]).join(',') + ', but ' + variables.source +
      ' has ' + variables.conflicts.map(p, p[0] + '=' + p[1]).join(',') + ': change one of them, or give the namespace another openshift.io/node-selector annotation'
{{- range $kind := list "Mutating" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}AdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  policyName: {{ $name }}
  paramRef: {name: cluster, parameterNotFoundAction: Allow}
  {{- if eq $kind "Validating" }}
  validationActions: [Deny]
  {{- end }}
{{- end }}
{{- end }}
