# Prometheus alert rules. Each aggregates away the replica, so that a change of leader does not start its wait again.
# A cluster policy has no namespace.
groups:
- name: super-scheduling
  rules:
  - alert: TopologyPodsWaiting
    # Among many workloads some pod always waits, so a policy that counts by workload needs 2% of its pods to.
    expr: |
      max by (namespace, policy) (super_scheduling_policy_waiting_pods) > 0
      unless (
        max by (namespace, policy) (super_scheduling_policy_waiting_pods)
        < 0.02 * sum by (namespace, policy) (max by (namespace, policy, domain) (super_scheduling_policy_desired_pods))
        and max by (namespace, policy) (super_scheduling_policy_workloads)
      )
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Pods of {{ with $labels.namespace }}{{ . }}/{{ else }}cluster policy {{ end }}{{ $labels.policy }} have no node.
      description: Run `kubectl topology status {{ $labels.policy }} {{ with $labels.namespace }}-n {{ . }}{{ else }}--cluster{{ end }}`.
  - alert: TopologyPodsWaitForController
    expr: max(super_scheduling_assignment_overdue_pods) > 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: Gated pods wait for the controller, and cannot be scheduled until it assigns them.
      description: Read their events and the controller's log. `kubectl topology bypass` lets them run without their policies.
  - alert: TopologyControllerDown
    # Only a working leader has this series. Without one, every new pod of a policy stays gated.
    expr: absent(super_scheduling_assignment_overdue_pods)
    for: 3m
    labels: {severity: critical}
    annotations:
      summary: No replica of the super-scheduling controller leads, so gated pods are not assigned.
      description: Check the controller's pods. `kubectl topology bypass` lets gated pods run without their policies.
  - alert: TopologyDomainDown
    # An evacuated domain should have no pods.
    expr: |
      max by (namespace, policy, domain) (super_scheduling_policy_ready_pods) == 0
      and max by (namespace, policy, domain) (super_scheduling_policy_desired_pods) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ with $labels.namespace }}{{ . }}/{{ else }}Cluster policy {{ end }}{{ $labels.policy }} has no Ready pod in {{ $labels.domain }}."
      description: Run `kubectl topology status {{ $labels.policy }} {{ with $labels.namespace }}-n {{ . }}{{ else }}--cluster{{ end }}`.
  - alert: TopologyPolicyUnsatisfied
    # A workload that is scaled to zero is no problem. Among many workloads one is always rolling out, so 5% of them must be out of shape.
    expr: |
      max by (namespace, policy) (super_scheduling_policy_satisfied{reason!="NoMembers"}) == 0
      unless max by (namespace, policy) (super_scheduling_policy_workloads{state="out_of_shape"})
      < 0.05 * sum by (namespace, policy) (max by (namespace, policy, state) (super_scheduling_policy_workloads{state!="ignored"}))
    for: 1h
    labels: {severity: info}
    annotations:
      summary: "{{ with $labels.namespace }}{{ . }}/{{ else }}Cluster policy {{ end }}{{ $labels.policy }} has been out of shape for an hour."
      description: Run `kubectl topology status {{ $labels.policy }} {{ with $labels.namespace }}-n {{ . }}{{ else }}--cluster{{ end }}`.
  - alert: DeschedulerMovesGoWrong
    # A probe only asks whether a domain has capacity again, and costs nothing if it goes wrong.
    expr: sum by (reason, result) (increase(super_scheduling_moves_total{reason!="probe", result=~"missed|failed"}[30m])) > 2.5
    labels: {severity: warning}
    annotations:
      summary: Several moves of {{ $labels.reason }} pods have {{ $labels.result }}.
      description: Read the events MoveMissed, MovesStopped and MoveBlocked.
  - alert: ReleasedPodsOverdue
    expr: max(super_scheduling_released_pods{state="overdue"}) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Pods that were released for a move are past their deadline, and no ReplicaSet manages them.
      description: Run `kubectl get pods --all-namespaces --selector scheduling.sigs.k8s.io/released`. The controller's log says why they cannot be restored.
  - alert: NodeStaysOverloaded
    expr: max by (node) (super_scheduling_node_load_state{state="overloaded"}) == 1
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Node {{ $labels.node }} has been overloaded for 30 minutes.
      description: Run `kubectl events --for node/{{ $labels.node }}`.
  - alert: NodeLoadUnknown
    expr: |
      count(max by (node) (super_scheduling_node_load_state{state="unknown"}))
      / count(max by (node) (super_scheduling_node_load_state)) > 0.25
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Over a quarter of the nodes have no fresh sample of their load.
      description: Run `kubectl topology nodes`, and check the source of load.
  - alert: MemberClusterNotReady
    expr: min by (member) (super_scheduling_member_state{state="ready"}) == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Member cluster {{ $labels.member }} cannot be watched, and takes no pods.
      description: The scheduler's log has the error.
