package assignment

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// simulation is the cluster during one policy's plan. It asks the scheduler's default filters where a pod fits.
type simulation struct {
	checker  *simulator.Checker
	cluster  *simulator.Cluster
	bookings map[types.UID]*corev1.Pod

	// affinitiesOf holds until a node's labels change.
	affinitiesOf map[domainKey][]placement.Requirements
	// results has this plan's last search for each kind of pod. The next starts at its node, or is skipped if it found none.
	results map[searchKey]searchResult
}

func newSimulation(checker *simulator.Checker, cluster *simulator.Cluster, bookings map[types.UID]*corev1.Pod) *simulation {
	return &simulation{checker: checker, cluster: cluster, bookings: bookings, affinitiesOf: map[domainKey][]placement.Requirements{}, results: map[searchKey]searchResult{}}
}

// domainKey is equal for domains that have the same nodes.
type domainKey struct {
	topology string
	domain   int
}

// searchResult is the outcome of looking for a node.
type searchResult struct {
	// node is empty if no node fits. Otherwise affinity is the domain's affinity that the node matches.
	node     string
	affinity placement.Requirements
	why      string
}

// searchKey is equal for searches that would have the same outcome.
type searchKey struct {
	controller types.UID
	revision   string
	affinities string
}

func searchKeyFor(pod *corev1.Pod, affinities []placement.Requirements) searchKey {
	s := searchKey{controller: pod.UID, revision: pod.Labels[appsv1.ControllerRevisionHashLabelKey], affinities: fmt.Sprint(affinities)}
	// Only these controllers create all their pods from one template. Even their pods can differ in volumes and devices.
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref != nil && slices.Contains([]string{placement.KindReplicaSet, placement.KindStatefulSet, "Job"}, ref.Kind) &&
		len(placementcache.PVCNames(pod))+len(pod.Spec.ResourceClaims) == 0 {
		s.controller = ref.UID
	}
	return s
}

// affinities returns those of a domain's affinities that a pod's own node affinity does not contradict.
func (s *simulation) affinities(pod *corev1.Pod, policy *placement.Policy, domain int) []placement.Requirements {
	if domain == placement.Outside {
		return []placement.Requirements{nil}
	}
	key := domainKey{policy.Topology(), domain}
	all, known := s.affinitiesOf[key]
	if !known {
		all = policy.Affinities(domain, s.cluster.Nodes())
		s.affinitiesOf[key] = all
	}
	return slices.DeleteFunc(slices.Clone(all), func(affinity placement.Requirements) bool { return !affinity.CompatibleWith(pod) })
}

// hasAffinities tells whether a pod could be assigned to any domain that is not evacuated.
func (s *simulation) hasAffinities(pod *corev1.Pod, policy *placement.Policy) bool {
	for d, domain := range policy.Domains {
		if !domain.Evacuated && len(s.affinities(pod, policy, d)) > 0 {
			return true
		}
	}
	return false
}

// needsEvacuatedNode tells whether a pod fits on an evacuated node, and is kept out of its open domains by something other than
// a lack of nodes, CPU or memory. No autoscaler would help it.
func (s *simulation) needsEvacuatedNode(ctx context.Context, pod *corev1.Pod, policy *placement.Policy, options []placement.Option) bool {
	isLastResort := policy.LastResorts(options, s.cluster.Nodes())
	if isLastResort == nil {
		return false
	}
	small := placement.WithoutCPUAndMemory(pod)
	for _, option := range options {
		if option.Domain == placement.Outside {
			continue
		}
		result, _, err := s.checker.FindWithAffinity(ctx, s.cluster, small, s.affinities(pod, policy, option.Domain), simulator.AnyNode)
		if err != nil || result.Node != nil || result.Tried == 0 {
			return false
		}
	}
	result, err := s.checker.Find(ctx, s.cluster, pod, isLastResort)
	return err == nil && result.Node != nil
}

// search looks for a node that fits a pod that is not assigned, and matches one of the affinities, which must not be empty.
func (s *simulation) search(ctx context.Context, pod *corev1.Pod, affinities []placement.Requirements) searchResult {
	key := searchKeyFor(pod, affinities)
	last, searched := s.results[key]
	if searched && last.node == "" {
		return last
	}
	result, affinity, err := s.checker.FindWithAffinity(ctx, s.cluster.StartingAt(last.node), pod, affinities, func(*corev1.Node) bool { return true })
	found := searchResult{why: result.String()}
	switch {
	case err != nil:
		found.why = err.Error()
	case result.Node != nil:
		found = searchResult{node: result.Node.Name, affinity: affinity, why: "it seems to fit on " + result.Node.Name + ", so see what its scheduler says"}
	}
	s.results[key] = found
	return found
}

// book reserves capacity on a node for a pod, until the pod is bound or gone.
func (s *simulation) book(pod *corev1.Pod, node string) {
	booked := *pod
	booked.Spec.NodeName = node
	s.bookings[pod.UID] = &booked
	s.cluster = s.cluster.With(pod, node)
}

func (s *simulation) isBooked(pod *corev1.Pod) bool { return s.bookings[pod.UID] != nil }

// cancel frees what is booked for a pod, if anything is.
func (s *simulation) cancel(pod *corev1.Pod) {
	if booked := s.bookings[pod.UID]; booked != nil {
		delete(s.bookings, pod.UID)
		s.cluster = s.cluster.Without(booked)
		clear(s.results)
	}
}

// hasStartingNode tells whether a domain has a node that joined after some time and is not Ready yet.
func (s *simulation) hasStartingNode(policy *placement.Policy, domain int, joinedAfter time.Time) bool {
	for node := range s.cluster.Nodes() {
		if node.CreationTimestamp.After(joinedAfter) && policy.DomainOf(node) == domain && !placement.IsNodeReady(node) {
			return true
		}
	}
	return false
}

// hasStoppingPod tells whether a pod on a node is within its grace period.
func (s *simulation) hasStoppingPod(node string, now time.Time) bool {
	for pod := range s.cluster.PodsOn(node) {
		if pod.DeletionTimestamp != nil && pod.DeletionTimestamp.After(now) {
			return true
		}
	}
	return false
}
