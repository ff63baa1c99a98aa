package multicluster

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster/member"
)

const stateKey fwk.StateKey = "Filter" + Name

// filterState is what one cycle has found out.
type filterState struct {
	// pod is as the members will see it, unless err is set.
	pod *corev1.Pod
	err error
	// checks has one for each member with a virtual node.
	checks map[*link]*check
}

// Clone implements [fwk.StateData]. What preemption tries in the upper cluster changes nothing in a member.
func (s *filterState) Clone() fwk.StateData { return s }

type check struct {
	nodes   []fwk.NodeInfo
	once    sync.Once
	refusal string
}

// Filter admits a member's virtual nodes if the pod fits in the member.
func (pl *Plugin) Filter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, info fwk.NodeInfo) *fwk.Status {
	l := pl.linkOf(info.Node())
	if status := pl.runHostFilters(ctx, state, pod, info, l != nil); l == nil || !status.IsSuccess() {
		return status
	}
	s, err := pl.stateOf(state, pod)
	if err != nil {
		return fwk.AsStatus(err)
	}
	if s.err != nil {
		return refuse(s.err.Error())
	}
	if l.Member == nil {
		return nil
	}
	c := s.checks[l]
	if c == nil {
		return refuse(l.Name() + ": the virtual node is not in the snapshot")
	}
	// The scheduler cancels a call's context once it has enough nodes, which must not leave half a view behind.
	c.once.Do(func() { c.refusal = pl.check(context.WithoutCancel(ctx), l, c.nodes, pod, s.pod) })
	if c.refusal != "" {
		return refuse(c.refusal)
	}
	return nil
}

// refuse returns a status that does not invite preemption.
func refuse(reason string) *fwk.Status {
	return framework.Reject(fwk.UnschedulableAndUnresolvable, reason)
}

func (pl *Plugin) stateOf(state fwk.CycleState, pod *corev1.Pod) (*filterState, error) {
	pl.stateMu.Lock()
	defer pl.stateMu.Unlock()
	if data, err := state.Read(stateKey); err == nil {
		return data.(*filterState), nil
	}
	infos, err := pl.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return nil, err
	}
	s := &filterState{checks: map[*link]*check{}}
	s.pod, s.err = pl.provider.Translate(pod)
	for _, info := range infos {
		if l := pl.linkOf(info.Node()); l != nil {
			if s.checks[l] == nil {
				s.checks[l] = &check{}
			}
			s.checks[l].nodes = append(s.checks[l].nodes, info)
		}
	}
	state.Write(stateKey, s)
	return s, nil
}

// link is a member, and what one profile has last seen of it.
type link struct {
	// Member is nil in a blind check.
	*member.Member
	provider member.Provider

	mu sync.Mutex
	// view holds room for the pods that the virtual nodes had at these stamps.
	view   *member.View
	stamps []stamp
	// admitted is the last pod that fitted.
	admitted types.UID
}

// stamp changes with a node's pods. Snapshot.AssumePod adds one and keeps the generation.
type stamp struct {
	generation int64
	pods       int
}

func (pl *Plugin) check(ctx context.Context, l *link, nodes []fwk.NodeInfo, upper, translated *corev1.Pod) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	view := l.viewWith(ctx, nodes)
	refusal := view.Rejection(ctx, translated)
	if refusal == "" {
		l.admitted = upper.UID
	} else if pl.waiters != nil {
		// Another plugin may have probed this member a moment ago, and ruled out the other nodes for it.
		pl.waiters.add(upper, l, view, l.admitted == upper.UID)
		l.admitted = ""
	}
	return refusal
}

// viewWith derives the held room again only if the member or its virtual nodes have changed.
func (l *link) viewWith(ctx context.Context, nodes []fwk.NodeInfo) *member.View {
	stamps := make([]stamp, len(nodes))
	for i, info := range nodes {
		stamps[i] = stamp{info.GetGeneration(), len(info.GetPods())}
	}
	if l.view != nil && !l.view.Outdated() && slices.Equal(stamps, l.stamps) {
		return l.view
	}
	l.stamps, l.view = stamps, l.View(ctx, l.provider, func(yield func(*corev1.Pod) bool) {
		for _, info := range nodes {
			for _, pod := range info.GetPods() {
				if !yield(pod.GetPod()) {
					return
				}
			}
		}
	}, l.view)
	return l.view
}
