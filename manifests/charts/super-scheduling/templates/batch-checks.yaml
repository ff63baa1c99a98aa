{{- /* The admission policies that reject what the batch CRDs cannot check, and that warn of what has no effect. */}}

{{- /* A binding and the head of its policy, whose spec the caller continues. Takes root, name and action. A policy that warns is ignored if it fails. */}}
{{- define "super-scheduling.batchCheck" }}
{{- $name := printf "%s-%s" (include "super-scheduling.name" .root) .name }}
{{- $warns := eq .action "Warn" }}
{{- $labels := include "super-scheduling.componentLabels" (dict "root" .root "component" (ternary "batch-warnings" "batch-checks" $warns)) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [{{ .action }}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  failurePolicy: {{ ternary "Ignore" "Fail" $warns }}
{{- end }}

{{- /* CEL that tells whether a plugin is absent, or its flag names a task. Takes the plugin and the flag, whose name is also its default. */}}
{{- define "super-scheduling.flagNamesTask" -}}
{{- $arguments := printf "object.spec.plugins.%s" (index . 0) }}{{ $flag := index . 1 -}}
!object.spec.?plugins.?{{ index . 0 }}.hasValue() ||
[['{{ $flag }}'] + {{ $arguments }}.transformList(i, a, a.matches('^--?{{ $flag }}(=|$)'),
  string(a.contains('=') ? a.split('=')[1] : {{ $arguments }}[?(i + 1)].orValue('')))].all(values, values[size(values) - 1] in variables.names)
{{- end }}

{{- if include "super-scheduling.batch" . }}
{{- $queues := "{apiGroups: [scheduling.volcano.sh], apiVersions: [v1beta1], resources: [queues], operations: [CREATE, UPDATE]}" }}
{{- $groups := "{apiGroups: [scheduling.volcano.sh], apiVersions: [v1beta1], resources: [podgroups], operations: [CREATE, UPDATE]}" }}
{{- $coschedulingGroups := "{apiGroups: [scheduling.x-k8s.io], apiVersions: [v1alpha1], resources: [podgroups], operations: [CREATE, UPDATE]}" }}
{{- $jobs := "{apiGroups: [batch.volcano.sh], apiVersions: [v1alpha1], resources: [jobs], operations: [CREATE, UPDATE]}" }}
{{- $topologyKeys := "['scheduling.sigs.k8s.io/required-topology', 'scheduling.sigs.k8s.io/preferred-topology']" }}
{{- $taskNames := "object.spec.?tasks.orValue([]).transformList(i, t, string(t.?name.orValue('default' + string(i))))" }}

{{- include "super-scheduling.batchCheck" (dict "root" . "name" "gang-topology" "action" "Deny") }}
  matchConstraints:
    resourceRules: [{{ $groups }}, {{ $coschedulingGroups }}, {{ $jobs }}]
  # An object that was stored before this policy can still get its status, and be deleted.
  matchConditions:
  - name: is-changed
    expression: >-
      has(object.metadata.annotations) &&
      (oldObject == null || {{ $topologyKeys }}.exists(key, object.metadata.annotations[?key] != oldObject.metadata.?annotations[?key]))
  variables:
  - name: keys
    expression: "{{ $topologyKeys }}.filter(key, key in object.metadata.annotations)"
  validations:
  - expression: size(variables.keys) < 2
    message: set either the annotation scheduling.sigs.k8s.io/required-topology or scheduling.sigs.k8s.io/preferred-topology, not both
  - expression: variables.keys.all(key, !format.qualifiedName().validate(string(object.metadata.annotations[key])).hasValue())
    messageExpression: "'the annotation ' + variables.keys[0] + ' must be the key of a node label, such as topology.kubernetes.io/zone'"

{{- include "super-scheduling.batchCheck" (dict "root" . "name" "job-tasks" "action" "Deny") }}
  matchConstraints:
    resourceRules: [{{ $jobs }}]
  matchConditions:
  - name: is-changed
    expression: oldObject == null || object.?spec != oldObject.?spec
  variables:
  - name: names
    expression: {{ $taskNames | quote }}
  # CEL has no loop. Each step drops the tasks that depend on none of those that are left, and only a cycle outlasts a Job's 64 tasks.
  - name: left0
    expression: >-
      object.spec.?tasks.orValue([]).transformMapEntry(i, t, t.?dependsOn.?name.hasValue(), {variables.names[i]: t.dependsOn.name})
  {{- range $step := until 64 }}
  - name: left{{ add1 $step }}
    expression: variables.left{{ $step }}.transformMap(task, names, names.exists(name, name in variables.left{{ $step }}), names)
  {{- end }}
  validations:
  - expression: variables.left0.all(task, names, names.all(name, name in variables.names))
    message: dependsOn must name tasks of this Job
  - expression: size(variables.left0) == 0 || size(variables.left64) == 0
    message: dependsOn must not form a cycle
  {{- range list (list "mpi" "master") (list "mpi" "worker") (list "ray" "head") }}
  - expression: >-
      {{- include "super-scheduling.flagNamesTask" . | nindent 6 }}
    message: the plugin {{ index . 0 }} needs a task that is called {{ index . 1 }}, or that --{{ index . 1 }} names
  {{- end }}

{{- /* Volcano's keys that have no effect here. It reads some of them from labels too. */}}
{{- $keys := list "sla-waiting-time" "scheduling.volcano.sh/group-min-resources" "scheduling.volcano.sh/queue-allocation-gate" }}
{{- range list
  "cooldown-time" "enable-quota-burst" "hierarchy" "hierarchy-weights" "jdb-max-unavailable" "jdb-min-available" "network-bandwidth-rate"
  "network-topology-highest-tier" "network-topology-mode" "numa-topology-policy" "preemptable" "qos-level" "quota-burst-time" "resource-group"
  "resource-strategy-scoring-type" "resource-strategy-weight" "revocable-zone" "scheduling-priority" "sla-waiting-time" "task-priority"
  "task-topology" "task-topology-affinity" "task-topology-anti-affinity" "task-topology-task-order" "vgpu-mode" }}
{{- $keys = append $keys (print "volcano.sh/" .) }}
{{- end }}
{{- $keys = toJson $keys }}

{{- /* Volcano's PodGroup has no status subresource, so a write of its status is told apart by what it leaves unchanged. */}}
{{- $isEdit := "oldObject == null || object.?spec != oldObject.?spec || object.metadata.?annotations != oldObject.metadata.?annotations || object.metadata.?labels != oldObject.metadata.?labels" }}
{{- $controller := printf "system:serviceaccount:%s:%s-controller" .Release.Namespace (include "super-scheduling.name" .) }}

{{- range $name, $rule := dict "queue" $queues "podgroup" $groups "coscheduling" $coschedulingGroups "job" $jobs }}
{{- include "super-scheduling.batchCheck" (dict "root" $ "name" (print $name "-warnings") "action" "Warn") }}
  matchConstraints:
    resourceRules: [{{ $rule }}]
  matchConditions:
  - name: is-edited-by-a-user
    expression: request.userInfo.username != '{{ $controller }}' && ({{ $isEdit }})
  variables:
  - name: metadata
    expression: >-
      [dyn(object.metadata)]
      {{- if eq $name "job" }} + object.spec.tasks.map(t, dyn(t.template.?metadata.orValue({}))){{ end }}
  - name: keys
    expression: >-
      {{ $keys }}.filter(key, variables.metadata.exists(m, m.?annotations[?key].hasValue() || m.?labels[?key].hasValue()))
  {{- if eq $name "job" }}
  - name: names
    expression: {{ $taskNames | quote }}
  - name: policies
    expression: "[dyn(object.spec.?policies.orValue([]))] + object.spec.tasks.map(t, dyn(t.?policies.orValue([])))"
  {{- end }}
  validations:
  - expression: size(variables.keys) == 0
    messageExpression: "'these annotations or labels have no effect: ' + variables.keys.join(', ')"
  {{- if eq $name "queue" }}
  # Volcano makes root the parent of every other queue.
  - expression: object.?spec.?parent.orValue('') in ['', 'root']
    message: 'spec.parent has no effect: queues have no hierarchy'
  - expression: object.?spec.?dequeueStrategy.orValue('traverse') == 'traverse'
    message: 'spec.dequeueStrategy has no effect: a group that does not fit lets later ones of its priority pass'
  {{- range list "affinity" "extendClusters" "type" }}
  - expression: size(object.?spec.?{{ . }}.orValue('')) == 0
    message: spec.{{ . }} has no effect
  {{- end }}
  {{- else if eq $name "coscheduling" }}
  - expression: size(object.?spec.?minResources.orValue({})) == 0
    message: 'spec.minResources has no effect: the gang is planned from its pods'
  {{- else }}
  - expression: "!object.?spec.?networkTopology.hasValue() || object.spec.networkTopology.?mode.orValue('hard') != 'soft'"
    message: 'a soft spec.networkTopology has no effect: use the annotation scheduling.sigs.k8s.io/preferred-topology'
  - expression: "!object.?spec.?networkTopology.hasValue() || object.spec.networkTopology.?mode.orValue('hard') == 'soft'"
    message: 'a hard spec.networkTopology keeps the gang waiting: use the annotation scheduling.sigs.k8s.io/required-topology'
  {{- end }}
  {{- if eq $name "podgroup" }}
  - expression: size(object.?spec.?subGroupPolicy.orValue([])) == 0
    message: spec.subGroupPolicy has no effect
  - expression: >-
      !object.?spec.?minTaskMember.hasValue() ||
      object.spec.minTaskMember.map(task, int(object.spec.minTaskMember[task])).sum() <= object.spec.?minMember.orValue(0)
    message: spec.minTaskMember has no effect, because its sum is above spec.minMember
  {{- else if eq $name "job" }}
  # Volcano gives every task a minAvailable that equals its replicas.
  - expression: >-
      object.spec.?minAvailable.orValue(0) == 0 || object.spec.tasks.all(t, !has(t.minAvailable)) ||
      object.spec.tasks.all(t, t.?minAvailable.orValue(-1) == t.?replicas.orValue(0)) ||
      object.spec.tasks.map(t, t.?replicas.orValue(0) == 0 ? 0 : int(t.?minAvailable.orValue(t.replicas))).sum() <= object.spec.minAvailable
    message: the tasks' minAvailable has no effect on the gang, because its sum is above spec.minAvailable; a task without one counts with all its replicas
  - expression: >-
      variables.policies.all(list, list.all(p, has(p.timeout) || (p.?event.orValue('') != 'PodPending' && !('PodPending' in p.?events.orValue([])))))
    message: the event PodPending has no effect in a policy without a timeout
  - expression: variables.policies.all(list, list.all(p, p.?action.orValue('') != 'ResumeJob'))
    message: 'the action ResumeJob has no effect in a policy: issue a Command'
  - expression: >-
      {{- include "super-scheduling.flagNamesTask" (list "pytorch" "master") | nindent 6 }}
    message: the plugin pytorch has no effect without a task that is called master, or that --master names
  - expression: >-
      !object.spec.?plugins.?ssh.hasValue() || object.spec.plugins.ssh.all(a, !a.matches('^--?ssh-public-key')) ||
      object.spec.plugins.ssh.exists(a, a.matches('^--?ssh-private-key'))
    message: the argument --ssh-public-key has no effect without --ssh-private-key
  - expression: object.spec.tasks.all(t, {{ $topologyKeys }}.all(key, !t.template.?metadata.?annotations[?key].hasValue()))
    message: 'a topology annotation has no effect in a task''s template: put it on the Job'
  {{- end }}
{{- end }}

{{- $metadata := "[dyn(object.metadata), dyn(object).?spec.?template.?metadata.orValue({}), dyn(object).?spec.?jobTemplate.?spec.?template.?metadata.orValue({})]" }}
{{- include "super-scheduling.batchCheck" (dict "root" . "name" "workload-warnings" "action" "Warn") }}
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    - {apiGroups: [apps], apiVersions: [v1], resources: [daemonsets, deployments, replicasets, statefulsets], operations: [CREATE, UPDATE]}
    - {apiGroups: [batch], apiVersions: [v1], resources: [cronjobs, jobs], operations: [CREATE, UPDATE]}
  # Nobody reads the warnings that a controller gets, so nearly every pod ends at the first test.
  matchConditions:
  - name: is-edited-by-a-user
    expression: >-
      !object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false)) &&
      !request.userInfo.username.startsWith('system:serviceaccount:kube-system:') &&
      !(request.userInfo.username in ['system:kube-controller-manager', '{{ $controller }}']) &&
      {{ $metadata }}.exists(m,
        [m.?annotations.orValue({}), m.?labels.orValue({})].exists(keys, keys.exists(key, key.contains('volcano.sh/') || key == 'sla-waiting-time')))
  variables:
  - name: metadata
    expression: {{ $metadata | quote }}
  - name: keys
    expression: >-
      {{ $keys }}.filter(key, variables.metadata.exists(m, m.?annotations[?key].hasValue() || m.?labels[?key].hasValue()))
  validations:
  - expression: size(variables.keys) == 0
    messageExpression: "'these annotations or labels have no effect: ' + variables.keys.join(', ')"
{{- end }}
