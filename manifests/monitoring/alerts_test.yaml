# For `promtool test rules`. Each alert has a series that fires it, and one that comes close.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
- name: pods wait, through a change of leader
  interval: 1m
  input_series:
  - {series: 'super_scheduling_policy_waiting_pods{namespace="shop", policy="web", pod="first"}', values: 2x5 stale}
  - {series: 'super_scheduling_policy_waiting_pods{namespace="shop", policy="web", pod="second"}', values: _x6 2x10}
  - {series: 'super_scheduling_policy_waiting_pods{namespace="shop", policy="brief"}', values: 1x8 0x10}
  alert_rule_test:
  - {eval_time: 9m, alertname: TopologyPodsWaiting, exp_alerts: []}
  - eval_time: 11m
    alertname: TopologyPodsWaiting
    exp_alerts:
    - exp_labels: {severity: warning, namespace: shop, policy: web}
      exp_annotations:
        summary: Pods of shop/web have no node.
        description: Run `kubectl topology status web -n shop`.
- name: a domain is down, and another is meant to be empty
  interval: 1m
  input_series:
  - {series: 'super_scheduling_policy_ready_pods{namespace="shop", policy="web", domain="a"}', values: 0x20}
  - {series: 'super_scheduling_policy_desired_pods{namespace="shop", policy="web", domain="a"}', values: 6x20}
  - {series: 'super_scheduling_policy_ready_pods{namespace="shop", policy="web", domain="b"}', values: 0x20}
  - {series: 'super_scheduling_policy_desired_pods{namespace="shop", policy="web", domain="b"}', values: 0x20}
  - {series: 'super_scheduling_policy_ready_pods{namespace="shop", policy="web", domain="c"}', values: 1x20}
  - {series: 'super_scheduling_policy_desired_pods{namespace="shop", policy="web", domain="c"}', values: 2x20}
  alert_rule_test:
  - {eval_time: 14m, alertname: TopologyDomainDown, exp_alerts: []}
  - eval_time: 16m
    alertname: TopologyDomainDown
    exp_alerts:
    - exp_labels: {severity: warning, namespace: shop, policy: web, domain: a}
      exp_annotations:
        summary: shop/web has no Ready pod in a.
        description: Run `kubectl topology status web -n shop`.
- name: a policy is out of shape for changing reasons, and another has no pods
  interval: 1m
  input_series:
  - {series: 'super_scheduling_policy_satisfied{namespace="shop", policy="web", reason="PodsPending"}', values: 0x30 stale}
  - {series: 'super_scheduling_policy_satisfied{namespace="shop", policy="web", reason="Misplaced"}', values: _x31 0x40}
  - {series: 'super_scheduling_policy_satisfied{namespace="shop", policy="idle", reason="NoMembers"}', values: 0x70}
  - {series: 'super_scheduling_policy_satisfied{namespace="shop", policy="fine", reason="OnTarget"}', values: 1x70}
  alert_rule_test:
  - {eval_time: 59m, alertname: TopologyPolicyUnsatisfied, exp_alerts: []}
  - eval_time: 61m
    alertname: TopologyPolicyUnsatisfied
    exp_alerts:
    - exp_labels: {severity: info, namespace: shop, policy: web}
      exp_annotations:
        summary: shop/web has been out of shape for an hour.
        description: Run `kubectl topology status web -n shop`.
- name: a few pods always wait in a large fleet, many in another, one in a small one, and one of a large policy that does not count by workload
  interval: 1m
  input_series:
  - {series: 'super_scheduling_policy_workloads{policy="healthy", state="in_shape"}', values: 3x20}
  - {series: 'super_scheduling_policy_desired_pods{policy="healthy", domain="a"}', values: 5000x20}
  - {series: 'super_scheduling_policy_desired_pods{policy="healthy", domain="b"}', values: 5000x20}
  - {series: 'super_scheduling_policy_waiting_pods{policy="healthy"}', values: 199x20}
  - {series: 'super_scheduling_policy_workloads{policy="full", state="in_shape"}', values: 3x20}
  - {series: 'super_scheduling_policy_desired_pods{policy="full", domain="a"}', values: 5000x20}
  - {series: 'super_scheduling_policy_desired_pods{policy="full", domain="b"}', values: 5000x20}
  - {series: 'super_scheduling_policy_waiting_pods{policy="full"}', values: 200x20}
  - {series: 'super_scheduling_policy_workloads{namespace="shop", policy="small", state="in_shape"}', values: 3x20}
  - {series: 'super_scheduling_policy_desired_pods{namespace="shop", policy="small", domain="a"}', values: 10x20}
  - {series: 'super_scheduling_policy_desired_pods{namespace="shop", policy="small", domain="b"}', values: 10x20}
  - {series: 'super_scheduling_policy_waiting_pods{namespace="shop", policy="small"}', values: 1x20}
  - {series: 'super_scheduling_policy_desired_pods{namespace="shop", policy="large", domain="a"}', values: 5000x20}
  - {series: 'super_scheduling_policy_waiting_pods{namespace="shop", policy="large"}', values: 1x20}
  alert_rule_test:
  - eval_time: 11m
    alertname: TopologyPodsWaiting
    exp_alerts:
    - exp_labels: {severity: warning, policy: full}
      exp_annotations:
        summary: Pods of cluster policy full have no node.
        description: Run `kubectl topology status full --cluster`.
    - exp_labels: {severity: warning, namespace: shop, policy: small}
      exp_annotations:
        summary: Pods of shop/small have no node.
        description: Run `kubectl topology status small -n shop`.
    - exp_labels: {severity: warning, namespace: shop, policy: large}
      exp_annotations:
        summary: Pods of shop/large have no node.
        description: Run `kubectl topology status large -n shop`.
- name: a few workloads always roll out in a large fleet, many are misplaced in another, and a third is invalid
  interval: 1m
  input_series:
  - {series: 'super_scheduling_policy_satisfied{policy="healthy", reason="RollingOut"}', values: 0x70}
  - {series: 'super_scheduling_policy_workloads{policy="healthy", state="in_shape"}', values: 1901x70}
  - {series: 'super_scheduling_policy_workloads{policy="healthy", state="out_of_shape"}', values: 99x70}
  - {series: 'super_scheduling_policy_workloads{policy="healthy", state="ignored"}', values: 0x70}
  - {series: 'super_scheduling_policy_satisfied{policy="skewed", reason="Misplaced"}', values: 0x70}
  - {series: 'super_scheduling_policy_workloads{policy="skewed", state="in_shape"}', values: 1900x70}
  - {series: 'super_scheduling_policy_workloads{policy="skewed", state="out_of_shape"}', values: 100x70}
  - {series: 'super_scheduling_policy_workloads{policy="skewed", state="ignored"}', values: 500x70}
  - {series: 'super_scheduling_policy_satisfied{policy="broken", reason="Invalid"}', values: 0x70}
  alert_rule_test:
  - eval_time: 61m
    alertname: TopologyPolicyUnsatisfied
    exp_alerts:
    - exp_labels: {severity: info, policy: skewed}
      exp_annotations:
        summary: Cluster policy skewed has been out of shape for an hour.
        description: Run `kubectl topology status skewed --cluster`.
    - exp_labels: {severity: info, policy: broken}
      exp_annotations:
        summary: Cluster policy broken has been out of shape for an hour.
        description: Run `kubectl topology status broken --cluster`.
- name: a domain of a fleet is down, and another is evacuated
  interval: 1m
  input_series:
  - {series: 'super_scheduling_policy_ready_pods{policy="zones", domain="a"}', values: 0x30}
  - {series: 'super_scheduling_policy_desired_pods{policy="zones", domain="a"}', values: 300x2 450x27}
  - {series: 'super_scheduling_policy_ready_pods{policy="zones", domain="b"}', values: 300x2 100 0x26}
  - {series: 'super_scheduling_policy_desired_pods{policy="zones", domain="b"}', values: 300x2 0x27}
  alert_rule_test:
  - eval_time: 25m
    alertname: TopologyDomainDown
    exp_alerts:
    - exp_labels: {severity: warning, policy: zones, domain: a}
      exp_annotations:
        summary: Cluster policy zones has no Ready pod in a.
        description: Run `kubectl topology status zones --cluster`.
- name: three misses of either strategy, beside two failures, many refusals, undone surges and probes
  interval: 1m
  input_series:
  - {series: 'super_scheduling_moves_total{reason="misplaced", result="missed", strategy="Surge"}', values: 0x30 1 2x41}
  - {series: 'super_scheduling_moves_total{reason="misplaced", result="missed", strategy="Evict"}', values: 0x32 1x40}
  - {series: 'super_scheduling_moves_total{reason="overloaded", result="failed", strategy="Evict"}', values: 0x30 1 2x40}
  - {series: 'super_scheduling_moves_total{reason="misplaced", result="refused", strategy="Evict"}', values: 0+2x70}
  - {series: 'super_scheduling_moves_total{reason="misplaced", result="undone", strategy="Surge"}', values: 0+2x70}
  - {series: 'super_scheduling_moves_total{reason="probe", result="released", strategy="Surge"}', values: 0+2x70}
  - {series: 'super_scheduling_moves_total{reason="probe", result="undone", strategy="Surge"}', values: 0+2x70}
  - {series: 'super_scheduling_moves_total{reason="probe", result="failed", strategy="Surge"}', values: 0+2x70}
  alert_rule_test:
  - eval_time: 35m
    alertname: DeschedulerMovesGoWrong
    exp_alerts:
    - exp_labels: {severity: warning, reason: misplaced, result: missed}
      exp_annotations:
        summary: Several moves of misplaced pods have missed.
        description: Read the events MoveMissed, MovesStopped and MoveBlocked.
  - {eval_time: 70m, alertname: DeschedulerMovesGoWrong, exp_alerts: []}
- name: pods are always moving, and one is overdue briefly and then through a change of leader
  interval: 1m
  input_series:
  - {series: 'super_scheduling_released_pods{state="moving", pod="first"}', values: 3x20}
  - {series: 'super_scheduling_released_pods{state="overdue", pod="first"}', values: 0 1x3 0x4 1x2 stale}
  - {series: 'super_scheduling_released_pods{state="overdue", pod="second"}', values: _x13 1x7}
  alert_rule_test:
  - {eval_time: 7m, alertname: ReleasedPodsOverdue, exp_alerts: []}
  - {eval_time: 14m, alertname: ReleasedPodsOverdue, exp_alerts: []}
  - eval_time: 16m
    alertname: ReleasedPodsOverdue
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: Pods that were released for a move are past their deadline, and no ReplicaSet manages them.
        description: Run `kubectl get pods --all-namespaces --selector scheduling.sigs.k8s.io/released`. The controller's log says why they cannot be restored.
- name: one node stays overloaded, and the samples stop one node after another
  interval: 1m
  input_series:
  - {series: 'super_scheduling_node_load_state{node="a", state="overloaded"}', values: 1x60}
  - {series: 'super_scheduling_node_load_state{node="b", state="hot"}', values: 1x60}
  - {series: 'super_scheduling_node_load_state{node="c", state="unknown"}', values: 1x60}
  - {series: 'super_scheduling_node_load_state{node="d", state="normal"}', values: 1x30 stale}
  - {series: 'super_scheduling_node_load_state{node="d", state="unknown"}', values: _x31 1x30}
  alert_rule_test:
  - {eval_time: 29m, alertname: NodeStaysOverloaded, exp_alerts: []}
  - eval_time: 31m
    alertname: NodeStaysOverloaded
    exp_alerts:
    - exp_labels: {severity: warning, node: a}
      exp_annotations:
        summary: Node a has been overloaded for 30 minutes.
        description: Run `kubectl events --for node/a`.
  - {eval_time: 40m, alertname: NodeLoadUnknown, exp_alerts: []}
  - eval_time: 50m
    alertname: NodeLoadUnknown
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: Over a quarter of the nodes have no fresh sample of their load.
        description: Run `kubectl topology nodes`, and check the source of load.
- name: one replica has lost a member, and another member is back soon
  interval: 1m
  input_series:
  - {series: 'super_scheduling_member_state{member="east", state="ready", pod="first"}', values: 0x10}
  - {series: 'super_scheduling_member_state{member="east", state="ready", pod="second"}', values: 1x10}
  - {series: 'super_scheduling_member_state{member="west", state="ready"}', values: 0x3 1x10}
  - {series: 'super_scheduling_member_state{member="west", state="syncing"}', values: 0x10}
  alert_rule_test:
  - {eval_time: 4m, alertname: MemberClusterNotReady, exp_alerts: []}
  - eval_time: 6m
    alertname: MemberClusterNotReady
    exp_alerts:
    - exp_labels: {severity: critical, member: east}
      exp_annotations:
        summary: Member cluster east cannot be watched, and takes no pods.
        description: The scheduler's log has the error.
- name: pods wait for a controller that runs, first briefly
  interval: 1m
  input_series:
  - {series: 'super_scheduling_assignment_overdue_pods{pod="first"}', values: 0 3 0 0 3 3 3}
  alert_rule_test:
  - {eval_time: 2m, alertname: TopologyPodsWaitForController, exp_alerts: []}
  - eval_time: 6m
    alertname: TopologyPodsWaitForController
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: Gated pods wait for the controller, and cannot be scheduled until it assigns them.
        description: Read their events and the controller's log. `kubectl topology bypass` lets them run without their policies.
- name: the controller changes its leader, and then has none
  interval: 1m
  input_series:
  - {series: 'super_scheduling_assignment_overdue_pods{pod="first"}', values: 0x2 stale}
  - {series: 'super_scheduling_assignment_overdue_pods{pod="second"}', values: _x5 0x2 stale}
  alert_rule_test:
  - {eval_time: 7m, alertname: TopologyControllerDown, exp_alerts: []}
  - eval_time: 12m
    alertname: TopologyControllerDown
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No replica of the super-scheduling controller leads, so gated pods are not assigned.
        description: Check the controller's pods. `kubectl topology bypass` lets gated pods run without their policies.
