package plugin

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

const (
	// unresolvableInterval spaces the plans of a gang that would not fit if all other work ended. They only keep its message true.
	unresolvableInterval = 10 * time.Second
	// replanInterval spaces the plans that follow an aborted start, or other pods' binds.
	replanInterval = 2 * time.Second
	// statusUpdates is how many members get a new message at once. The scheduler retries the rest every five minutes.
	statusUpdates = 16
)

// rejection is why a gang cannot start.
type rejection struct {
	cause   cause
	message message
	// version is the group's, and cycle the scheduling cycle in which the gang was rejected.
	version int
	cycle   framework.CycleID
	// time is when the plan began, and cost how long it took.
	time time.Time
	cost time.Duration
	// seemedToFit tells that the nodes had enough free capacity for the gang at the last look, so that something else is in its way.
	seemedToFit bool
}

type cause int

const (
	// incomplete lacks members or its PodGroup. It was not planned, so no change to the cluster helps.
	incomplete cause = iota
	doesNotFit
	// blocked does not fit, and other gangs' reservations were in its way.
	blocked
	// unresolvable would not fit if all other work ended.
	unresolvable
	startAborted
)

// message is what the members of a rejected gang get in their status.
type message struct {
	text string
	// key leaves out the numbers of nodes, which change with every pod. Only a new key is worth a write to other members.
	key, previousKey string
	// reported are the members that have been rejected with it. If one is tried again, something has activated it.
	reported sets.Set[types.UID]
	// toReport are the members that we have activated so that they get it.
	toReport framework.PodSet
}

func newMessage(text, key string, reported ...types.UID) message {
	return message{text: text, key: key, reported: sets.New(reported...)}
}

// interval is the least time from this rejection to the plan that a change requests.
func (r *rejection) interval(podChanged bool) time.Duration {
	switch {
	case r.cause == unresolvable && podChanged:
		return unresolvableInterval
	case r.cause == startAborted:
		return replanInterval
	}
	return 0
}

// rejectionHolds tells whether a member is rejected without a new plan.
func (g *groupState) rejectionHolds(members *batch.Group, pod *corev1.Pod, cycle framework.CycleID) bool {
	r := g.rejection
	if r == nil || r.cycle == cycle {
		return r != nil
	}
	return r.version == members.Version && !g.state.mayPlan() && (g.state != rejected || !r.message.reported.Has(pod.UID))
}

// gatesUntilNextPlan tells whether a member stays out of the scheduling queue. One that is to get a new message is let in.
//
// At each bind, the scheduler runs the hints of every unschedulable pod that PreEnqueue does not hold back. That takes about 5 µs
// a pod, with its queue locked. Gating loses no event, since a gang is gated only while its next plan is sure to come.
func (g *groupState) gatesUntilNextPlan(members *batch.Group, pod *corev1.Pod) bool {
	r := g.rejection
	if r == nil || !g.next.gated || g.state.mayPlan() || members == nil || r.version != members.Version {
		return false
	}
	return r.message.reported.Has(pod.UID) || (wasTried(pod) && !r.message.toReport.Has(pod))
}

func wasTried(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason != corev1.PodReasonSchedulingGated
	})
}

// Report adds a note to this cycle's rejection. If the message is then new, it returns the other members that should get it.
func (m *machine) Report(ctx context.Context, pod *corev1.Pod, note string) []*corev1.Pod {
	m.mu.Lock()
	defer m.mu.Unlock()
	key, _ := batch.KeyOf(pod)
	members, r := m.index.Group(key), m.group(key).rejection
	if members == nil || r == nil || r.cycle != framework.CycleOf(ctx) {
		return nil
	}
	if note != "" {
		r.message.text += ". " + note
		r.message.key += note
	}
	if r.message.key == r.message.previousKey {
		return nil
	}
	others := slices.DeleteFunc(members.Pods(batch.Waiting), func(other *corev1.Pod) bool { return other.UID == pod.UID })
	others = others[:min(len(others), statusUpdates)]
	r.message.toReport = framework.NewPodSet(others...)
	if r.message.previousKey != "" {
		m.queue.budget.spend(m.clock.Now(), time.Duration(len(others))*statusUpdateCost)
	}
	return others
}
