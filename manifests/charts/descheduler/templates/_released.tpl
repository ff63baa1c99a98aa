{{/*
A ReplicaSet that scales in may delete a pod that has just been released, because its cache is behind. It then waits to see
that pod end as its own, which it never does, and creates and deletes nothing for at least five minutes. Denied, it tries again at once.
*/}}
{{- define "descheduler.releasedPodsPolicy" }}
{{- /* After `helm upgrade --reuse-values` the value may be absent. */}}
{{- if and (include "descheduler.releasesPods" .) (ne (toString .Values.protectReleasedPods) "false") }}
{{- $name := printf "%s-released-pods.%s" (include "descheduler.fullname" .) (include "descheduler.namespace" .) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "descheduler.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    objectSelector:
      matchExpressions:
      - {key: scheduling.sigs.k8s.io/released, operator: Exists}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
  matchConditions:
  - name: is-the-replicaset-controller
    expression: request.userInfo.username == 'system:serviceaccount:kube-system:replicaset-controller'
  validations:
  - message: the pod has just been released from this ReplicaSet for a move, so the ReplicaSet will count its pods again
    reason: Forbidden
    expression: dyn(oldObject).metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'ReplicaSet' && o.?controller.orValue(false))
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
