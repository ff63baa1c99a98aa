package simulator

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Simulation is a what-if cluster in which capacity can be booked for the replacements of pods. A copy is independent of its original.
type Simulation struct {
	Checker *Checker
	Cluster *Cluster
	// Routing is empty if it is not known.
	Routing placement.RoutingMethod
	// released is a pod that stays in the cluster while its replacement is looked for.
	released *corev1.Pod
}

// Keeping returns a simulation for a surge. In it, a pod that is released still takes its capacity, host ports and anti-affinity.
func (s *Simulation) Keeping(released *corev1.Pod) *Simulation {
	return &Simulation{Checker: s.Checker, Cluster: s.Cluster, Routing: s.Routing, released: released}
}

// clusterFor returns the cluster as the replacement of a pod will find it.
func (s *Simulation) clusterFor(pod *corev1.Pod) *Cluster {
	if s.released != nil {
		return s.Cluster.Without(pod).With(s.released, pod.Spec.NodeName)
	}
	return s.Cluster.Without(pod)
}

// Find returns a wanted node for the replacement of a pod, or for a pending pod itself.
func (s *Simulation) Find(ctx context.Context, pod *corev1.Pod, wanted func(*corev1.Node) bool) (Result, error) {
	return s.Checker.Find(ctx, s.clusterFor(pod), replacement(pod), wanted)
}

// FindIn is Find within a domain of the pod's policy. It checks the pod as the scheduler or the controller will, whichever chooses the domain.
// With a nil policy, it is Find.
func (s *Simulation) FindIn(ctx context.Context, pod *corev1.Pod, policy *placement.Policy, domain int, wanted func(*corev1.Node) bool) (Result, error) {
	if policy == nil {
		return s.Find(ctx, pod, wanted)
	}
	if domain == placement.Outside || !WouldBeAssigned(pod, s.Routing) {
		return s.Find(ctx, pod, func(node *corev1.Node) bool { return policy.DomainOf(node) == domain && wanted(node) })
	}
	affinities := policy.Affinities(domain, s.Cluster.Nodes())
	result, _, err := s.Checker.FindWithAffinity(ctx, s.clusterFor(pod), placement.WithoutAffinity(replacement(pod)), affinities, wanted)
	return result, err
}

// AnyNode is the wanted function that accepts every node.
func AnyNode(*corev1.Node) bool { return true }

// WouldBeAssigned tells whether the controller would assign the replacement of a policy's pod.
// If the routing method is not known, it is taken to be the one that the pod itself went through.
func WouldBeAssigned(pod *corev1.Pod, routing placement.RoutingMethod) bool {
	if routing == "" {
		return placement.IsAssigned(pod) || placement.IsGated(pod)
	}
	return routing == placement.RouteByNodeAffinity && !IsInGang(pod)
}

// Book takes capacity on a node for the replacement of a pod. The pod keeps its own capacity until it has stopped.
func (s *Simulation) Book(pod *corev1.Pod, node string) {
	booked := replacement(pod)
	// Under the pod's own name, a member cluster would count the replacement as already there.
	booked.Name, booked.UID = booked.Name+"-replacement", booked.UID+"-replacement"
	s.Cluster = s.Cluster.With(booked, node)
}

// Vacate frees a pod's capacity, for a plan that looks beyond the time the pod takes to stop.
func (s *Simulation) Vacate(pod *corev1.Pod) { s.Cluster = s.Cluster.Without(pod) }

// replacement is the pod as its controller would create it again. It keeps the pod's name and UID, and so its PVCs
// and ResourceClaims. Ephemeral volumes and devices that are bound to a place therefore keep the pod there.
func replacement(pod *corev1.Pod) *corev1.Pod {
	recreated := *pod
	if pod.Spec.NodeName != "" {
		recreated = *placement.WithoutAffinity(pod)
	}
	recreated.Spec.NodeName, recreated.DeletionTimestamp = "", nil
	recreated.Status = corev1.PodStatus{ResourceClaimStatuses: pod.Status.ResourceClaimStatuses}
	return &recreated
}

// IsInGang tells whether a pod names a pod group.
func IsInGang(pod *corev1.Pod) bool {
	_, namesGroup := batch.NamedKeyOf(pod)
	return namesGroup || pod.Spec.SchedulingGroup != nil
}
