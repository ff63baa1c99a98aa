package gang

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// rank decides who must leave room for whom. It is a total order, so two gangs never hold each other up.
type rank struct {
	priority int32
	// senior is set for a gang that is bound in part, or has preempted. It comes before others of its priority.
	senior  bool
	created time.Time
	key     batch.Key
}

func (r rank) precedes(other rank) bool {
	switch {
	case r.priority != other.priority:
		return r.priority > other.priority
	case !r.senior || !other.senior:
		return r.senior
	case !r.created.Equal(other.created):
		return r.created.Before(other.created)
	}
	return r.key.Compare(other.key) < 0
}

// claim is room that other pods must leave for a gang: all of them while it starts, and otherwise those that it precedes.
// Only the scheduling cycle changes a claim. Others replace it.
type claim struct {
	rank
	starting bool
	// preempted tells that the room is being freed for the gang, and patient that it waits for other work to end by itself.
	preempted, patient bool
	// ghosts are the members that are to come, with their node's name filled in, by that name.
	ghosts map[string][]*corev1.Pod
}

func newClaim(r rank, ghosts []*corev1.Pod) *claim {
	c := &claim{rank: r, ghosts: map[string][]*corev1.Pod{}}
	for _, ghost := range ghosts {
		c.ghosts[ghost.Spec.NodeName] = append(c.ghosts[ghost.Spec.NodeName], ghost)
	}
	return c
}

func ghostOf(pod *corev1.Pod, node string) *corev1.Pod {
	ghost := *pod
	ghost.Spec.NodeName = node
	return &ghost
}

// nodes may be called on nil.
func (c *claim) nodes() []string {
	if c == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(c.ghosts))
}

func (c *claim) all() []*corev1.Pod { return slices.Concat(slices.Collect(maps.Values(c.ghosts))...) }

func (c *claim) remove(node string, uid types.UID) {
	c.ghosts[node] = slices.DeleteFunc(c.ghosts[node], func(ghost *corev1.Pod) bool { return ghost.UID == uid })
	if len(c.ghosts[node]) == 0 {
		delete(c.ghosts, node)
	}
}

// claimsAgainst returns those that a pod or a gang must respect.
func (gs *gangs) claimsAgainst(r rank) []*claim {
	var claims []*claim
	for key, c := range gs.claims {
		if key != r.key && (c.starting || c.precedes(r)) {
			claims = append(claims, c)
		}
	}
	return claims
}

// claimsAgainstPod is for a pod that is placed by itself. Work that some gang waits for must be able to end.
func (gs *gangs) claimsAgainstPod(pod *corev1.Pod) []*claim {
	claims, g := gs.claimsAgainst(rank{priority: corehelpers.PodPriority(pod)}), gs.roster.GroupOf(pod)
	awaited := slices.ContainsFunc(claims, func(c *claim) bool {
		return c.patient && g.MayGrowPast(gs.roster.Group(c.key), func(member *corev1.Pod) bool { return c.ghosts[member.Spec.NodeName] != nil })
	})
	return slices.DeleteFunc(claims, func(c *claim) bool { return awaited && c.patient })
}

// setClaim takes nil to drop one. If room is given up, those whom it may have kept out are tried again.
func (gs *gangs) setClaim(key batch.Key, c *claim) {
	old := gs.claims[key]
	gs.claims[key] = c
	if c == nil {
		delete(gs.claims, key)
	}
	gs.roster.ReserveCapability(key, c != nil && c.preempted)
	if old == nil {
		return
	}
	for node, ghosts := range old.ghosts {
		if c == nil || len(c.ghosts[node]) < len(ghosts) || (old.senior && !c.senior) || (c.patient && !old.patient) {
			gs.roomGivenUp()
			return
		}
	}
}

func (gs *gangs) roomGivenUp() { gs.work.AddAfter(job{chore: offerRoom}, 50*time.Millisecond) }

// noteCrowded remembers a pod to try again. Waking them all now and then bounds the memory of those that are gone.
func (gs *gangs) noteCrowded(pod *corev1.Pod) {
	gs.crowded.add(pod)
	if len(gs.crowded) >= 100_000 {
		gs.roomGivenUp()
	}
}
