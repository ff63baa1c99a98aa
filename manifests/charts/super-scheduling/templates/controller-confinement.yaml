{{- /* RBAC can only let the controller patch whole pods and nodes, and delete any pod. This policy confines it to the fields that it writes. */}}
{{- if .Values.controller.confined }}
{{- $name := printf "%s-controller" (include "super-scheduling.name" .) }}
{{- $labels := include "super-scheduling.componentLabels" (dict "root" . "component" "controller") }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods, nodes], operations: [UPDATE]}
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
    - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  matchConditions:
  - name: is-the-controller
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  variables:
  - name: kind
    expression: request.kind.kind
  - name: after
    expression: "request.operation == 'DELETE' ? dyn(oldObject) : dyn(object)"
  - name: before
    expression: "variables.kind == 'Eviction' ? dyn(object) : dyn(oldObject)"
  {{- include "descheduler.surgeVariables" . | nindent 2 }}
  - name: gate
    expression: "'scheduling.sigs.k8s.io/topology'"
  # The keys that may change in each map. Any annotation may change: this policy also sees what mutating webhooks add, and many add one.
  - name: labels
    expression: >-
      variables.kind != 'Pod' ? ['node-role.kubernetes.io/worker'] :
      ['scheduling.sigs.k8s.io/waiting-for'] + (variables.isRestore ? [variables.hashLabel, variables.releasedLabel] : [])
  - name: spec
    expression: >-
      variables.kind != 'Pod' ? ['taints'] :
      variables.before.spec.?schedulingGates.orValue([]).exists(g, g.name == variables.gate) ? ['affinity', 'schedulingGates'] : []
  - name: taints
    expression: "['scheduling.sigs.k8s.io/preemption', 'node-role.kubernetes.io/control-plane', 'node-role.kubernetes.io/master']"
  validations:
  {{- range $map, $path := dict "labels" "metadata.?labels" "spec" "?spec" }}
  - message: the controller may change only its own fields in {{ $map }}; if a mutating webhook made the change, set controller.confined=false
    expression: >-
      [variables.before, variables.after].all(side, side.{{ $path }}.orValue({}).all(key,
        key in variables.{{ $map }} || variables.before.{{ $path }}[?key] == variables.after.{{ $path }}[?key]))
  {{- end }}
  - message: the controller may not change finalizers, and may change owners only to restore a released pod
    expression: >-
      variables.before.metadata.?finalizers == variables.after.metadata.?finalizers &&
      (variables.before.metadata.?ownerReferences == variables.after.metadata.?ownerReferences || (variables.kind == 'Pod' && variables.isRestore))
  # Only the role for batch lets the controller own a Job's pods.
  - message: the controller may not delete pods, except those of a Volcano Job when batch is on
    expression: >-
      request.operation != 'DELETE' ||
      (variables.controllerBefore.exists(o, o.apiVersion.startsWith('batch.volcano.sh/') && o.kind == 'Job') &&
        authorizer.group('batch.volcano.sh').resource('jobs').subresource('finalizers').namespace(request.namespace).check('update').allowed())
  - message: the controller may remove only its own scheduling gate
    expression: >-
      variables.before.?spec.?schedulingGates.orValue([]).all(g, g.name == variables.gate || g in variables.after.spec.?schedulingGates.orValue([]))
  - message: the controller may change only its own taints, and those only with the effect NoSchedule
    expression: >-
      variables.before.?spec.?taints.orValue([]).filter(t, !(t.key in variables.taints && t.effect == 'NoSchedule')) ==
      variables.after.?spec.?taints.orValue([]).filter(t, !(t.key in variables.taints && t.effect == 'NoSchedule'))
  - message: the controller may evict only with preconditions on the pod's UID and resourceVersion
    expression: >-
      variables.kind != 'Eviction' ||
      (variables.after.?deleteOptions.?preconditions.?uid.orValue('') != '' && variables.after.deleteOptions.preconditions.?resourceVersion.orValue('') != '')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
