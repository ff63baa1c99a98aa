{{/* RBAC can only let the descheduler patch and delete whole pods. This policy confines it to releasing and restoring them. */}}
{{- define "descheduler.confinement" }}
{{- /* After `helm upgrade --reuse-values` the value may be absent. */}}
{{- if and (include "descheduler.releasesPods" .) (ne (toString .Values.confined) "false") }}
{{- $namespace := include "descheduler.namespace" . }}
{{- /* These objects are cluster-wide, and two namespaces may each have a release of the same name. */}}
{{- $name := printf "%s.%s" (include "descheduler.fullname" .) $namespace }}
{{- $user := printf "system:serviceaccount:%s:%s" $namespace (include "descheduler.account" .) }}
{{- $hint := printf "if a mutating webhook made the change, set %sconfined=false" (.Values.renderedByParent | default false | ternary "descheduler." "") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "descheduler.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE, DELETE]}
  matchConditions:
  - name: is-the-descheduler
    {{- /* The inner quote makes a string of CEL, and the outer one a string of YAML. */}}
    expression: {{ printf "request.userInfo.username == %s" (quote $user) | quote }}
  variables:
  - name: before
    expression: dyn(oldObject)
  - name: after
    expression: "request.operation == 'DELETE' ? dyn(oldObject) : dyn(object)"
  {{- include "descheduler.surgeVariables" . | nindent 2 }}
  # The labels that may change. Any annotation may change: this policy also sees what mutating webhooks add, and many add one.
  - name: labels
    expression: "variables.isRelease || variables.isRestore ? [variables.hashLabel, variables.releasedLabel] : []"
  validations:
  - message: the descheduler may not delete pods, only evict them
    expression: request.operation != 'DELETE'
  - message: >-
      the descheduler may change a pod's owners only to release it from a ReplicaSet to a Deployment, or to restore it
    expression: >-
      variables.isRelease || variables.isRestore || variables.before.metadata.?ownerReferences == variables.after.metadata.?ownerReferences
  - message: the descheduler may change only the labels of a release or a restore; {{ $hint }}
    expression: >-
      [variables.labelsBefore, variables.labelsAfter].all(side, side.all(key,
        key in variables.labels || variables.labelsBefore[?key] == variables.labelsAfter[?key]))
  - message: the descheduler may not change a pod's spec or finalizers; {{ $hint }}
    expression: >-
      variables.before.spec == variables.after.spec && variables.before.metadata.?finalizers == variables.after.metadata.?finalizers
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "descheduler.labels" . | nindent 4 }}
spec:
  policyName: {{ quote $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}

{{/*
An admission policy's variables isRelease and isRestore, which tell whether a request changes a pod's owners and those two labels as
a surge does. They read the variables before and after. CEL cannot read the owners themselves, so only their kinds are checked.
Their names say nothing: a Deployment can adopt a ReplicaSet of any name.
*/}}
{{- define "descheduler.surgeVariables" -}}
- name: hashLabel
  expression: "'pod-template-hash'"
- name: releasedLabel
  expression: "'scheduling.sigs.k8s.io/released'"
{{- range $side := list "before" "after" }}
- name: labels{{ title $side }}
  expression: variables.{{ $side }}.metadata.?labels.orValue({})
# A list of at most one.
- name: controller{{ title $side }}
  expression: variables.{{ $side }}.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
{{- end }}
- name: keepsOtherOwners
  expression: >-
    variables.before.metadata.?ownerReferences.orValue([]).filter(o, !o.?controller.orValue(false)) ==
    variables.after.metadata.?ownerReferences.orValue([]).filter(o, !o.?controller.orValue(false))
- name: isRelease
  expression: >-
    variables.keepsOtherOwners &&
    variables.hashLabel in variables.labelsBefore && !(variables.releasedLabel in variables.labelsBefore) &&
    !(variables.hashLabel in variables.labelsAfter) && variables.labelsAfter[?variables.releasedLabel].orValue('') == 'true' &&
    variables.controllerBefore.exists(rs, rs.apiVersion == 'apps/v1' && rs.kind == 'ReplicaSet') &&
    variables.controllerAfter.exists(d, d.apiVersion == 'apps/v1' && d.kind == 'Deployment' && !d.?blockOwnerDeletion.orValue(false))
# A released pod has no controller once its Deployment has been deleted with --cascade=orphan.
- name: isRestore
  expression: >-
    variables.keepsOtherOwners && variables.releasedLabel in variables.labelsBefore &&
    variables.hashLabel in variables.labelsAfter && !(variables.releasedLabel in variables.labelsAfter) &&
    variables.controllerAfter.exists(rs, rs.apiVersion == 'apps/v1' && rs.kind == 'ReplicaSet' && rs.?blockOwnerDeletion.orValue(false)) &&
    variables.controllerBefore.all(d, d.apiVersion == 'apps/v1' && d.kind == 'Deployment')
{{- end }}
