package plugin

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// This file has what the machine does at each of FairQueue's extension points, in their order.

const (
	// headValidity is how long a choice of the head stands without being made again when the scheduler tries the pod.
	headValidity = time.Second
	notTheHead   = "waiting to reach the head of the queue"
)

// head is the one pod of the waiting queue that the scheduler may try. If that pod starts a gang,
// the gang stays the head until it is whole. The zero value is no head.
type head struct {
	group batch.Key
	pod   types.UID
	since time.Time
	// cycle is set once the scheduler tries the pod.
	cycle framework.CycleID
	// stale tells that unschedulable pods have come back since the choice, so capacity may have been freed that should go to them.
	stale bool
}

// headHeldFor returns for how much longer the head stays with its pod or gang.
func (m *machine) headHeldFor(now time.Time) time.Duration {
	h := m.queue.head
	if members := m.index.Group(h.group); members.PartlyAssumed() || members.Member(h.pod).State() == batch.Waiting {
		return h.since.Add(headTimeout).Sub(now)
	}
	return 0
}

// JoinQueue is PreEnqueue. A pod that is gated for another reason leaves the queue, which would wait for it in vain as its head.
// The scheduler asks again when that gate opens.
func (m *machine) JoinQueue(key batch.Key, pod *corev1.Pod, gatedElsewhere bool) *fwk.Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	h := &m.queue.head
	isHead := h.pod == pod.UID && h.cycle == nil
	if gatedElsewhere || (m.hasGang(pod) && m.gateMember(pod) != nil) {
		if g := m.groups[key]; g != nil {
			g.pods.remove(pod)
			delete(g.pods.unfit, pod.UID)
		}
		if isHead {
			*h = head{}
			m.advanceAfter(0)
		}
		return nil
	}
	if isHead || m.index.Group(key).PartlyAssumed() {
		return nil
	}
	g := m.enqueue(key)
	g.pods.requeueUnfit(pod)
	g.pods.add(pod)
	if h.pod == pod.UID {
		g.backoff.fail(m.clock.Now()) // It is back before its cycle has ended, as after an error.
	} else if h.pod != "" && len(pod.Status.Conditions) > 0 {
		h.stale = true
	}
	m.advanceAfter(0)
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, notTheHead)
}

// CheckHead is PreFilter. It returns why a pod may not be tried. Otherwise the pod is the head until its cycle ends.
func (m *machine) CheckHead(ctx context.Context, key batch.Key, pod *corev1.Pod) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.advanceAfter(0)
	h, cycle, now, g, members := &m.queue.head, framework.CycleOf(ctx), m.clock.Now(), m.enqueue(key), m.index.Group(key)
	delete(g.pods.unfit, pod.UID)
	isHead := h.pod == pod.UID && (h.cycle == cycle || (m.queue.leading && !h.stale && now.Sub(h.since) < headValidity))
	m.queue.leading = true
	if h.pod == pod.UID && !isHead {
		*h = head{}
	}
	if members.Member(pod.UID) == nil {
		g.pods.add(pod)
		return notTheHead
	}
	if why := m.index.WhyNotPlace(members, pod); why != "" {
		g.pods.reject(pod, why)
		if isHead {
			*h = head{}
		}
		return why
	}
	delete(g.pods.reported, pod.UID)
	if !isHead && !members.PartlyAssumed() {
		g.pods.add(pod)
		if m.headHeldFor(now) > 0 || m.first(now) != g {
			return notTheHead
		}
	}
	g.pods.remove(pod)
	if h.cycle != cycle {
		*h = head{group: key, pod: pod.UID, since: now, cycle: cycle}
		g.backoff.beginAttempt()
		framework.AfterCycle(ctx, func() { m.CycleEnded(cycle) })
	}
	return ""
}

// CycleEnded frees the head, unless its gang is starting.
func (m *machine) CycleEnded(cycle framework.CycleID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if h := &m.queue.head; h.cycle == cycle {
		*h = head{group: h.group, since: h.since}
		m.advanceAfter(0)
	}
}

// FoundNoNode is PostFilter. Finding no node is no error: if a change brings the pod straight back, its group must not back off.
func (m *machine) FoundNoNode(key batch.Key, pod *corev1.Pod, statuses fwk.NodeToStatusReader) {
	m.mu.Lock()
	defer m.mu.Unlock()
	g := m.group(key)
	g.backoff.endAttempt()
	if unfit := newUnfitPod(pod, m.queue.nodes, statuses); unfit != nil {
		g.pods.unfit[pod.UID] = unfit
	}
}

// Charge is Reserve. It returns the pods to activate: the next head, or the rest of a gang that has begun to start.
func (m *machine) Charge(key batch.Key, pod *corev1.Pod) []*corev1.Pod {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.assume(pod)
	m.queue.head = head{group: key, since: m.clock.Now()}
	switch g, members := m.enqueue(key), m.index.Group(key); {
	case !members.PartlyAssumed():
		return m.chooseHead()
	case members.Count(batch.Assumed) == 1:
		return slices.Concat(g.pods.ready, g.pods.deferred)
	}
	return nil
}

// Refund is Unreserve.
func (m *machine) Refund(key batch.Key, pod *corev1.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unassume(m.group(key), pod)
}
