// Package placement answers one question: where should a workload's pods be?
//
// A [Policy] is a sequence of slots, and its first N slots are the target for N pods.
// [Policies] says which policy a pod belongs to, a [Distribution] compares the pods with the
// target, [Distribution.Options] lists the domains for the next pod, [Choose] picks one, [Assign]
// writes it into the pod as node affinity, and [PodDistribution.CostChanges] orders the pods for scale-in.
//
// Everything here is a pure function of its arguments: no clients, no informers, no clock.
// Every component decides through this package, so no two can disagree.
package placement
