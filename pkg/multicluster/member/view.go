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

// View is a member at one moment, with room held for the pods that are on their way to it. It never changes.
type View struct {
	member  *Member
	state   State
	session *session
	version int64
	cluster *simulator.Cluster
	// turns has the order in which the pods on their way were given to the member.
	turns map[types.UID]int
	// overbooked tells that one of them has a node to go to, but not once those before it have taken theirs.
	overbooked bool
}

// View takes the pods that the upper cluster has on the member's virtual nodes, and the last view of them, if there is one.
func (m *Member) View(ctx context.Context, provider Provider, upper iter.Seq[*corev1.Pod], last *View) *View {
	v := &View{member: m}
	v.state, v.session = m.current()
	if v.session != nil {
		var coming []*corev1.Pod
		v.cluster, v.version, coming = v.session.mirror.look(upper)
		v.order(coming, last)
		v.hold(ctx, provider, coming)
	}
	return v
}

// order sorts pods as they were admitted, which is how they reach the member. In another order they might not all fit.
func (v *View) order(coming []*corev1.Pod, last *View) {
	turn := func(pod *corev1.Pod) int {
		if last != nil {
			if turn, known := last.turns[pod.UID]; known {
				return turn
			}
		}
		return math.MaxInt
	}
	slices.SortFunc(coming, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(turn(a), turn(b)), cmp.Compare(corev1helpers.PodPriority(b), corev1helpers.PodPriority(a)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	v.turns = make(map[types.UID]int, len(coming))
	for i, pod := range coming {
		v.turns[pod.UID] = i
	}
}

// hold puts pods where the member's scheduler probably will. One that fits nowhere takes no room, but has the first claim on any that appears.
func (v *View) hold(ctx context.Context, provider Provider, coming []*corev1.Pod) {
	bare, hopeless := v.cluster, sets.New[types.UID]()
	for _, upper := range coming {
		if hopeless.Has(Likeness(upper)) {
			continue
		}
		pod, _ := provider.Translate(upper) // It has been bound, malformed or not.
		if result, err := v.session.checker.FindEmptiest(ctx, v.cluster, pod); err == nil && result.Node != nil {
			v.cluster = v.cluster.With(pod, result.Node.Name)
			continue
		}
		hopeless.Insert(Likeness(upper))
		if result, _ := v.session.checker.FindEmptiest(ctx, bare, pod); result.Node != nil {
			v.overbooked = true
		}
	}
}

// Likeness is shared by the pods of one ReplicaSet, which fit in the same places.
func Likeness(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicaSet" {
		return owner.UID
	}
	return pod.UID
}

// State returns the member's state at the view's moment.
func (v *View) State() State { return v.state }

// Outdated tells whether the member has changed since.
func (v *View) Outdated() bool {
	state, s := v.member.current()
	return state != v.state || s != v.session || (s != nil && s.mirror.version.Load() != v.version)
}

var refusals = map[State]string{
	Syncing:      "the member is not synced yet",
	Unreachable:  "the member is unreachable",
	NoKubeconfig: "the member's kubeconfig is missing or malformed",
	Unauthorized: "the member refuses our credentials",
}

// Rejection returns why no node of the member can run a pod, or nothing if one can. The pod comes from [Provider.Translate].
func (v *View) Rejection(ctx context.Context, pod *corev1.Pod) string {
	prefix := v.member.Name() + ": "
	if v.session == nil {
		return prefix + refusals[v.state]
	}
	switch result, err := v.session.checker.Find(ctx, v.cluster, pod, func(*corev1.Node) bool { return true }); {
	case err != nil:
		return prefix + err.Error() // It must not keep the pod from the other members.
	case result.Node == nil:
		return prefix + result.String()
	case v.overbooked:
		return prefix + "the pods on their way there may need all its room"
	}
	return ""
}
