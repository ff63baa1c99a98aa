{{- $own := .Values.loadwatcher.agent }}
{{- if and .Values.loadwatcher.enabled .Values.descheduler.enabled (eq ((.Values.loadwatcher.args).source | default "Agent") "Agent") }}
{{- $agent := dict "root" . "component" "loadwatcher" "port" 10263 "own" $own }}
{{- $name := printf "%s-loadwatcher" (include "super-scheduling.name" .) }}
{{- $args := list "--node-name=$(NODE_NAME)" "--pod-name=$(POD_NAME)" "--pod-uid=$(POD_UID)" (printf "--namespace=%s" .Release.Namespace) (printf "--interval=%s" $own.interval) }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "super-scheduling.metadata" $agent | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "super-scheduling.componentLabels" $agent | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 25%
  template:
    {{- include "super-scheduling.pod" (merge (dict "args" (ternary (append $args "--proc-root=/host/proc") $args (ne $own.hostProc ""))) $agent) | nindent 4 }}
        env:
        - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
      {{- with $own.hostProc }}
        volumeMounts:
        - {name: proc, mountPath: /host/proc, readOnly: true}
      volumes:
      - name: proc
        hostPath: {path: {{ quote . }}, type: Directory}
      {{- end }}
{{- include "super-scheduling.service" $agent }}
{{- include "super-scheduling.account" (set $agent "rules" (list (dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "create" "patch")))) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "super-scheduling.componentLabels" $agent | nindent 4 }}
rules:
{{ include "super-scheduling.servingRules" . }}
---
# A role cannot tell one node's agent from another's. A pod's token names its node, and this policy limits the agent to that node's Lease.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "super-scheduling.componentLabels" $agent | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      apiVersions: [v1]
      resources: [leases]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: is-the-agent
    expression: {{ printf "request.userInfo.username == 'system:serviceaccount:%s:%s'" .Release.Namespace $name | quote }}
  validations:
  - expression: request.userInfo.?extra['authentication.kubernetes.io/node-name'].orValue([]).exists(node, object.metadata.name == 'load.' + node)
    reason: Forbidden
    message: an agent may write only the report of the node that its pod runs on
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "super-scheduling.componentLabels" $agent | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
