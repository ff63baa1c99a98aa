package moves

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Room is the cluster as one pass sees it, with the room that has been promised. All plugins of a pass share it.
type Room struct {
	Checker *simulator.Checker
	Cluster *simulator.Cluster
	// Routing is empty if it is not known.
	Routing placement.RoutingMethod
}

// NewRoom returns the cluster as it is, with room booked for the moves in flight that are not overdue.
func NewRoom(checker *simulator.Checker, nodes []*corev1.Node, pods []*corev1.Pod, records []v1alpha1.WorkloadMoves, now time.Time) *Room {
	return (&Room{Checker: checker, Cluster: &simulator.Cluster{}}).Next(nodes, pods, records, now)
}

// Next returns what NewRoom would. It is much cheaper if most of the objects are this room's too.
func (r *Room) Next(nodes []*corev1.Node, pods []*corev1.Pod, records []v1alpha1.WorkloadMoves, now time.Time) *Room {
	next := &Room{Checker: r.Checker, Routing: r.Routing, Cluster: r.Cluster.Rebuilt(nodes, pods)}
	promised := map[types.UID][]string{}
	for _, record := range records {
		for _, move := range record.InFlight {
			if now.Before(move.Deadline.Time) {
				promised[record.UID] = append(promised[record.UID], move.Node)
			}
		}
	}
	// Any pod of a workload has the replacement's size.
	for _, pod := range pods {
		if len(promised) == 0 {
			break
		}
		controller := ControllerOf(pod)
		for _, node := range promised[controller] {
			next.Book(pod, node)
		}
		delete(promised, controller)
	}
	return next
}

// Find returns a wanted node for the replacement of a pod, or for a pending pod itself.
func (r *Room) Find(ctx context.Context, pod *corev1.Pod, wanted func(*corev1.Node) bool) (simulator.Result, error) {
	return r.Checker.Find(ctx, r.Cluster.Without(pod), replacement(pod), wanted)
}

// FindIn is Find within a domain of the pod's policy, judged as whoever chooses the domain will judge it.
func (r *Room) FindIn(ctx context.Context, pod *corev1.Pod, policy *placement.Policy, domain int, wanted func(*corev1.Node) bool) (simulator.Result, error) {
	if domain == placement.Outside || !wouldBeAssigned(pod, r.Routing) {
		return r.Find(ctx, pod, func(node *corev1.Node) bool { return policy.DomainOf(node) == domain && wanted(node) })
	}
	affinities := policy.Affinities(domain, r.Cluster.Nodes())
	result, _, err := r.Checker.FindWithAffinity(ctx, r.Cluster.Without(pod), placement.WithoutAffinity(replacement(pod)), affinities, wanted)
	return result, err
}

// AnyNode is for a search that wants every node.
func AnyNode(*corev1.Node) bool { return true }

// wouldBeAssigned tells whether the controller would assign the replacement of a policy's pod.
// If the routing method is not known, it is taken to be the one that the pod itself went through.
func wouldBeAssigned(pod *corev1.Pod, routing placement.RoutingMethod) bool {
	if routing == "" {
		return placement.IsAssigned(pod) || placement.IsGated(pod)
	}
	return routing == placement.RouteByNodeAffinity && !isInGang(pod)
}

// Book promises room on a node to the replacement of a pod. The pod keeps its own room until it has stopped.
func (r *Room) Book(pod *corev1.Pod, node string) {
	booked := replacement(pod)
	// With the pod's own name, a member cluster would take it to have arrived.
	booked.Name, booked.UID = booked.Name+"-replacement", booked.UID+"-replacement"
	r.Cluster = r.Cluster.With(booked, node)
}

// Vacate frees a pod's room, for a plan that looks beyond the time it takes to stop.
func (r *Room) Vacate(pod *corev1.Pod) { r.Cluster = r.Cluster.Without(pod) }

// replacement is the pod as its controller would create it again. It keeps the pod's name and UID, and so its
// claims. Ephemeral volumes and devices that are bound to a place therefore keep the pod there.
func replacement(pod *corev1.Pod) *corev1.Pod {
	again := *pod
	if pod.Spec.NodeName != "" {
		again = *placement.WithoutAffinity(pod)
	}
	again.Spec.NodeName, again.DeletionTimestamp = "", nil
	again.Status = corev1.PodStatus{ResourceClaimStatuses: pod.Status.ResourceClaimStatuses}
	return &again
}

// ForPlanning is an informer's transform. It takes the affinity that we added off a bound pod, so that
// upstream's plugins and nodeFit judge the pod as its replacement will be, and not as tied to its domain.
func ForPlanning(object any) (any, error) {
	if pod, ok := object.(*corev1.Pod); ok && pod.Spec.NodeName != "" {
		object = placement.WithoutAffinity(pod)
	}
	return informer.DropManagedFields(object)
}
