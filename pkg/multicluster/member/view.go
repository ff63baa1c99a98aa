package member

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
)

// View is an immutable snapshot of a member cluster, with capacity reserved for the pods in transit to it.
type View struct {
	source  *Cluster
	state   State
	session *session
	version int64
	cluster *simulator.Cluster
	// admissionOrder has the position of each pod in transit.
	admissionOrder map[types.UID]int
	// overbooked is true if a pod in transit fits on its own, but not after the pods admitted before it.
	overbooked bool
}

// View returns a snapshot. hostPods are the pods on the cluster's virtual nodes, and last is the previous view of them, or nil.
func (c *Cluster) View(ctx context.Context, provider Provider, hostPods iter.Seq[*corev1.Pod], last *View) *View {
	v := &View{source: c}
	v.state, v.session = c.current()
	if v.session != nil {
		var inTransit []*corev1.Pod
		v.cluster, v.version, inTransit = v.session.cache.snapshot(hostPods)
		v.sortByAdmission(inTransit, last)
		v.reserve(ctx, provider, inTransit)
	}
	return v
}

// sortByAdmission sorts pods in the order of their admission, which is the order in which they arrive. In another order they might not all fit.
func (v *View) sortByAdmission(inTransit []*corev1.Pod, last *View) {
	position := func(pod *corev1.Pod) int {
		if last != nil {
			if i, known := last.admissionOrder[pod.UID]; known {
				return i
			}
		}
		return math.MaxInt
	}
	slices.SortFunc(inTransit, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(position(a), position(b)), cmp.Compare(corev1helpers.PodPriority(b), corev1helpers.PodPriority(a)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	v.admissionOrder = make(map[types.UID]int, len(inTransit))
	for i, pod := range inTransit {
		v.admissionOrder[pod.UID] = i
	}
}

// reserve simulates each pod on the node that the member cluster's scheduler will probably choose. A pod that fits nowhere reserves nothing, but is first to get capacity that appears.
func (v *View) reserve(ctx context.Context, provider Provider, inTransit []*corev1.Pod) {
	unreserved, unschedulable := v.cluster, sets.New[types.UID]()
	for _, hostPod := range inTransit {
		if unschedulable.Has(EquivalenceKey(hostPod)) {
			continue
		}
		pod, _ := provider.Translate(hostPod) // The pod is already bound, so it counts even if its annotation is malformed.
		if result, err := v.session.checker.FindEmptiest(ctx, v.cluster, pod); err == nil && result.Node != nil {
			v.cluster = v.cluster.With(pod, result.Node.Name)
			continue
		}
		unschedulable.Insert(EquivalenceKey(hostPod))
		if result, _ := v.session.checker.FindEmptiest(ctx, unreserved, pod); result.Node != nil {
			v.overbooked = true
		}
	}
}

// EquivalenceKey is equal for the pods of one ReplicaSet, which fit on the same nodes.
func EquivalenceKey(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicaSet" {
		return owner.UID
	}
	return pod.UID
}

// State returns the member cluster's state when the view was taken.
func (v *View) State() State { return v.state }

// Outdated tells whether the member cluster has changed since the view was taken.
func (v *View) Outdated() bool {
	state, s := v.source.current()
	return state != v.state || s != v.session || (s != nil && s.cache.version.Load() != v.version)
}

var rejections = map[State]string{
	Syncing:      "the member cluster is not synced yet",
	Unreachable:  "the member cluster is unreachable",
	NoKubeconfig: "the member cluster's kubeconfig is missing or malformed",
	Unauthorized: "the member cluster rejects our credentials",
}

// Rejection returns why no node of the member cluster can run a pod, or "" if one can. The pod comes from [Provider.Translate].
func (v *View) Rejection(ctx context.Context, pod *corev1.Pod) string {
	prefix := v.source.Name() + ": "
	if v.session == nil {
		return prefix + rejections[v.state]
	}
	switch result, err := v.session.checker.Find(ctx, v.cluster, pod, func(*corev1.Node) bool { return true }); {
	case err != nil:
		return prefix + err.Error() // Return a rejection, because an error would keep the pod from the other member clusters too.
	case result.Node == nil:
		return prefix + result.String()
	case v.overbooked:
		return prefix + "pods in transit to it may need all its free capacity"
	}
	return ""
}
