title: Topology Scheduling - Exact Placement per Domain
kep-number: tbd # scheduler-plugins numbers a KEP after its tracking issue, and none is open.
authors:
  - The super-scheduling authors
owning-sig: sig-scheduling
reviewers: []
approvers: []
creation-date: 2026-12-26
last-updated: 2026-12-26
status: provisional
