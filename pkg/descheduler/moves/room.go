package moves

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/fit"
)

// Room is the cluster as one pass sees it, with the room that has been promised. All plugins of a pass share it.
type Room struct {
	Checker *fit.Checker
	Cluster *fit.Cluster
}

// NewRoom returns the cluster as it is, with room booked for the moves in flight that are not overdue.
func NewRoom(checker *fit.Checker, nodes []*corev1.Node, pods []*corev1.Pod, records []v1alpha1.WorkloadMoves, now time.Time) *Room {
	return (&Room{Checker: checker, Cluster: &fit.Cluster{}}).Next(nodes, pods, records, now)
}

// Next returns what NewRoom would. It is much cheaper if most of the objects are this room's too.
func (r *Room) Next(nodes []*corev1.Node, pods []*corev1.Pod, records []v1alpha1.WorkloadMoves, now time.Time) *Room {
	next := &Room{Checker: r.Checker, Cluster: r.Cluster.Rebuilt(nodes, pods)}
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
func (r *Room) Find(ctx context.Context, pod *corev1.Pod, wanted func(*corev1.Node) bool) (fit.Result, error) {
	return r.Checker.Find(ctx, r.Cluster.Without(pod), replacement(pod), wanted)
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
	again.Spec.NodeName, again.DeletionTimestamp = "", nil
	again.Status = corev1.PodStatus{ResourceClaimStatuses: pod.Status.ResourceClaimStatuses}
	return &again
}
