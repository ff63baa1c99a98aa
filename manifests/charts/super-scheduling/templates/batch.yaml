{{- /* The roles and admission policies of batch. Its CRDs, profile and routing are with the others. */}}
{{- if include "super-scheduling.batch" . }}
{{- $prefix := include "super-scheduling.name" . }}
{{- $scheduler := dict "kind" "ServiceAccount" "name" (printf "%s-scheduler" $prefix) "namespace" .Release.Namespace }}
{{- if eq .Values.mode "Replacement" }}
{{- $scheduler = dict "apiGroup" "rbac.authorization.k8s.io" "kind" "User" "name" "system:kube-scheduler" }}
{{- end }}
{{- $controller := dict "kind" "ServiceAccount" "name" (printf "%s-controller" $prefix) "namespace" .Release.Namespace }}
{{- range $component, $subject := dict "scheduler" $scheduler "controller" $controller }}
{{- $labels := include "super-scheduling.componentLabels" (dict "root" $ "component" $component) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $prefix }}-{{ $component }}-batch
  labels:
    {{- $labels | nindent 4 }}
rules:
- apiGroups: [scheduling.volcano.sh]
  resources: [podgroups, queues]
  verbs: [list, watch]
- apiGroups: [scheduling.x-k8s.io]
  resources: [podgroups]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
{{- if eq $component "controller" }}
# The owners of pods that name no PodGroup, for their annotations.
- apiGroups: [apps]
  resources: [replicasets, statefulsets]
  verbs: [get]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get]
- apiGroups: [scheduling.volcano.sh]
  resources: [podgroups]
  verbs: [create, delete, patch, update]
- apiGroups: [scheduling.volcano.sh]
  resources: [queues]
  verbs: [create, get]
- apiGroups: [scheduling.volcano.sh]
  resources: [queues/status]
  verbs: [patch, update]
- apiGroups: [scheduling.x-k8s.io]
  resources: [podgroups/status]
  verbs: [update]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# Jobs. To own objects, it needs their finalizers where the API server enforces that.
- apiGroups: [batch.volcano.sh]
  resources: [jobs]
  verbs: [delete, get, list, watch]
- apiGroups: [batch.volcano.sh]
  resources: [jobs/finalizers, jobs/status]
  verbs: [update]
- apiGroups: [""]
  resources: [configmaps, persistentvolumeclaims, pods, secrets, services]
  verbs: [create, get]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [create, get]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [update]
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
# Commands, and whether those for Queues are guarded.
- apiGroups: [bus.volcano.sh]
  resources: [commands]
  verbs: [delete, list, watch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [list]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $prefix }}-{{ $component }}-batch
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $prefix }}-{{ $component }}-batch}
subjects: [{{ toJson $subject }}]
{{- end }}
{{- with .Values.batch.npu.deviceInfoNamespace }}
{{- $labels := include "super-scheduling.componentLabels" (dict "root" $ "component" "scheduler") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $prefix }}-device-info
  namespace: {{ . | quote }}
  labels:
    {{- $labels | nindent 4 }}
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $prefix }}-device-info
  namespace: {{ . | quote }}
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $prefix }}-device-info}
subjects:
- {{ toJson $scheduler }}
{{- if $.Values.descheduler.enabled }}
{{- $own := $.Values.descheduler }}
{{- /* It plans with the scheduler's filters. */}}
- kind: ServiceAccount
  name: {{ coalesce $own.serviceAccount.name $own.fullnameOverride (printf "%s-descheduler" $prefix) | quote }}
  namespace: {{ $own.namespaceOverride | default $.Release.Namespace | quote }}
{{- end }}
{{- end }}

{{- /* A Command does not say who made it. The controller finds this policy by its labels, and trusts the Commands that have passed it. */}}
{{- $labels := include "super-scheduling.componentLabels" (dict "root" . "component" "queue-commands") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $prefix }}-queue-commands
  labels:
    {{- $labels | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [bus.volcano.sh], apiVersions: [v1alpha1], resources: [commands], operations: [CREATE, UPDATE]}
  validations:
  - reason: Forbidden
    expression: >-
      object.?target.?kind.orValue('') != 'Queue' ||
      (oldObject != null && oldObject.?target == object.?target && oldObject.?action == object.?action) ||
      authorizer.group('scheduling.volcano.sh').resource('queues').name(object.target.name).check('update').allowed()
    message: only a user who may update a Queue may issue a Command for it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $prefix }}-queue-commands
  labels:
    {{- $labels | nindent 4 }}
spec:
  policyName: {{ $prefix }}-queue-commands
  validationActions: [Deny]

{{- if include "super-scheduling.mutates" . }}
{{- $labels := include "super-scheduling.componentLabels" (dict "root" . "component" "job-defaults") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $prefix }}-job-defaults
  labels:
    {{- $labels | nindent 4 }}
spec:
  # The controller has the same defaults. These only make them visible.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
    - {apiGroups: [batch.volcano.sh], apiVersions: [v1alpha1], resources: [jobs], operations: [CREATE]}
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        (object.spec.?schedulerName.orValue('') != '' ? [] : [JSONPatch{op: 'add', path: '/spec/schedulerName', value: '{{ .Values.scheduler.name }}'}]) +
        (object.spec.?maxRetry.orValue(0) != 0 ? [] : [JSONPatch{op: 'add', path: '/spec/maxRetry', value: 3}]) +
        (object.spec.?minAvailable.orValue(0) != 0 ? [] :
          [JSONPatch{op: 'add', path: '/spec/minAvailable', value:
            object.spec.tasks.map(t, t.?replicas.orValue(0) == 0 ? 0 : int(t.?minAvailable.orValue(t.replicas))).sum()}]) +
        object.spec.tasks.transformList(i, t, t.?name.orValue('') == '',
          JSONPatch{op: 'add', path: '/spec/tasks/' + string(i) + '/name', value: 'default' + string(i)})
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $prefix }}-job-defaults
  labels:
    {{- $labels | nindent 4 }}
spec:
  policyName: {{ $prefix }}-job-defaults
{{- end }}
{{- end }}
