package batch

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/informer"
)

// Queue is a Queue and the groups that name it. Either may be missing.
type Queue struct {
	Name string
	// Object is nil while there is no Queue.
	Object *volcano.Queue
	// Allocated is what its groups hold. Of its admitted groups, Wanted is what the
	// waiting pods ask for, and Reserved the minResources that are yet to be used.
	Allocated, Wanted, Reserved Resources
	// Version changes when something that it has rejected may be allowed.
	Version int

	capability, deserved, guarantee Resources
	// unusable is that of its admitted groups. It gives the queue no share.
	unusable Resources
	groups   map[Key]*Group
	// reservedFor is the gang for which the rest of the capability is reserved, if reservedForKnown.
	reservedFor      *Group
	reservedForKnown bool
	// lastAllocated and lastReserved are for the resources of its capability.
	lastAllocated, lastReserved Resources
}

func newQueue(name string) *Queue {
	return &Queue{
		Name: name, Allocated: Resources{}, Wanted: Resources{}, Reserved: Resources{}, unusable: Resources{}, groups: map[Key]*Group{},
		lastAllocated: Resources{}, lastReserved: Resources{},
	}
}

func (q *Queue) book(g *Group, sign int64) {
	q.groups[g.Key] = g
	if sign < 0 {
		delete(q.groups, g.Key)
	}
	q.reservedForKnown = false
	q.Allocated.Add(g.Allocated, sign)
	if g.Admitted() {
		q.Wanted.Add(g.Wanted, sign)
		q.unusable.Add(g.unusable, sign)
		q.Reserved.Add(g.reserved, sign)
	}
}

// capabilityFreed tells whether a part of the capability has been freed since the last call.
func (q *Queue) capabilityFreed() (capabilityFreed bool) {
	for name := range q.capability {
		capabilityFreed = capabilityFreed || q.Allocated[name] < q.lastAllocated[name] || q.Allocated[name]+q.Reserved[name] < q.lastAllocated[name]+q.lastReserved[name]
		q.lastAllocated[name], q.lastReserved[name] = q.Allocated[name], q.Reserved[name]
	}
	return capabilityFreed
}

// Groups returns its groups, in no order.
func (q *Queue) Groups() iter.Seq[*Group] { return maps.Values(q.groups) }

// defect says why no pod of the queue can be placed, if that is so.
func (q *Queue) defect() string {
	switch {
	case q.Object == nil:
		return "there is no Queue " + q.Name
	case informer.Defect(q.Object) != nil:
		return defectOf("Queue", q.Object)
	case q.Object.Spec.Weight < 1:
		return fmt.Sprintf("queue %s has a weight of %d: set spec.weight to 1 or more", q.Name, q.Object.Spec.Weight)
	}
	return ""
}

// whyClosed says why the queue admits no group, if that is so.
func (q *Queue) whyClosed() string {
	if defect := q.defect(); defect != "" {
		return defect
	}
	if state := q.Object.Status.State; state == volcano.QueueStateClosing || state == volcano.QueueStateClosed {
		return "queue " + q.Name + " is closed"
	}
	return ""
}

// WhyNotAdmit says why the queue cannot admit one of its groups now, if that is so.
func (q *Queue) WhyNotAdmit(g *Group) string {
	if why := cmp.Or(g.Spec.Defect, g.forbidden); why != "" {
		return why
	}
	// A group whose pods have all ended gives up its admission. If its owner retries, it is still one that a closed queue lets finish.
	if whyClosed := q.whyClosed(); whyClosed != "" && (q.defect() != "" || g.Count(Succeeded, Failed) == 0) {
		return whyClosed
	}
	if g.behind != "" {
		return fmt.Sprintf("PodGroup %s has a higher priority, and waits for the capability of queue %s", g.behind, q.Name)
	}
	unused := g.unused()
	for _, name := range unused.names() {
		switch limit, limited := q.capability[name]; {
		case !limited:
		case g.Spec.MinResources[name] > limit:
			return fmt.Sprintf("minResources has %s, but queue %s has a capability of %s", describe(name, g.Spec.MinResources[name]), q.Name, describe(name, limit))
		case q.Allocated[name]+q.Reserved[name]+unused[name] > limit:
			return fmt.Sprintf("minResources has %s, and other groups have too much of queue %s's capability of %s",
				describe(name, g.Spec.MinResources[name]), q.Name, describe(name, limit))
		}
	}
	return ""
}

// Admit lets in those of a queue's groups that it can, by priority and then age. One that
// does not fit yet keeps waiting only those of a lower priority, which could otherwise starve it.
func (r *Index) Admit(q *Queue) (admitted []*Group) {
	var applicants []*Group
	for _, g := range q.groups {
		if !g.Admitted() && !g.Ended() && g.Spec.Object.GetDeletionTimestamp() == nil {
			applicants = append(applicants, g)
		}
	}
	slices.SortFunc(applicants, func(a, b *Group) int { return cmp.Or(cmp.Compare(r.priority(b), r.priority(a)), CompareAge(a, b)) })
	var waiting *Group
	for _, g := range applicants {
		g.behind = ""
		if waiting != nil && r.priority(g) < r.priority(waiting) {
			g.behind = waiting.Key.Namespace + "/" + waiting.Key.Name
		}
		if q.WhyNotAdmit(g) != "" {
			if waiting == nil && q.whyClosed() == "" && g.Spec.Defect == "" && g.forbidden == "" && r.couldHold(q, g.Spec.MinResources) {
				waiting = g
			}
		} else {
			r.edit(g.Key, func(g *Group) { g.admittedHere = true })
			admitted = append(admitted, g)
		}
	}
	return admitted
}

// WhyNotPlace says why the queue of a group does not let a waiting member be placed now, if that is so.
// It has no figure that changes with every pod, so that a pod's condition is not rewritten in vain.
func (r *Index) WhyNotPlace(g *Group, pod *corev1.Pod) string {
	q := r.QueueOf(g)
	switch {
	case g.Spec == nil:
		return g.Key.Missing()
	case q == nil || g.Spec.Defect != "":
		return g.Spec.Defect
	case !g.Admitted():
		return fmt.Sprintf("PodGroup %s is not admitted: %s", g.Key.Name, cmp.Or(q.WhyNotAdmit(g), g.Spec.whyNotAdmitted, "it waits for a controller that runs with --batch"))
	case q.defect() != "" || g.forbidden != "" || len(q.capability)+len(r.guaranteeing) == 0:
		return cmp.Or(q.defect(), g.forbidden)
	}
	// A gang that is bound in part gives back what it holds only after it has been whole. So it yields to no other group:
	// that one could be waiting for just that.
	want, own, partiallyBound := r.nextRequest(g, pod), g.unused(), g.PartiallyBound()
	for _, name := range want.names() {
		limit, limited := q.capability[name]
		// Within its own reservation a group yields to no other. Otherwise, lowering the capability could leave all waiting for each other.
		others := q.Reserved[name] - g.reserved[name]
		if partiallyBound || want[name] <= own[name] {
			others = 0
		}
		if limited && want[name] > 0 && q.Allocated[name]+others+want[name] > limit {
			return fmt.Sprintf("queue %s cannot fit %s more within its capability of %s", q.Name, describe(name, want[name]), describe(name, limit))
		}
	}
	if reservedFor := r.firstBlockedGang(q); reservedFor != nil && reservedFor != g && !partiallyBound && !g.PartlyAssumed() && r.yields(g, reservedFor) && !g.MayGrowPast(reservedFor, OccupiesNode) {
		for name, amount := range r.nextRequest(reservedFor, nil) {
			if limit, limited := q.capability[name]; limited && want[name] > own[name] && q.Allocated[name]+amount+want[name] > limit {
				return fmt.Sprintf("queue %s reserves its capability for gang %s/%s", q.Name, reservedFor.Key.Namespace, reservedFor.Key.Name)
			}
		}
	}
	if partiallyBound || g.PartlyAssumed() {
		return ""
	}
	return r.whyGuaranteed(q, want)
}

// couldHold tells whether amounts would fit a queue's capability, and the cluster, if nothing else ran.
func (r *Index) couldHold(q *Queue, resources Resources) bool {
	for name, amount := range resources {
		if limit, limited := q.capability[name]; (limited && amount > limit) || (amount > r.capacity[name] && (limited || r.lacks(name))) {
			return false
		}
	}
	return true
}

// lacks tells whether there are nodes, and none has a resource such as a GPU.
// Volcano also puts a quota's keys in minResources, such as limits.cpu and count/pods, which no node has.
func (r *Index) lacks(name corev1.ResourceName) bool {
	if !schedutil.IsScalarResourceName(name) || strings.HasPrefix(string(name), "count/") || strings.HasPrefix(string(name), "limits.") {
		return false
	}

	return len(r.capacity) > 0 && r.capacity[name] == 0
}

// reservationFor returns what a queue keeps for a group once it is admitted. A gang that needs a resource which no node has
// keeps only that: an autoscaler may yet add it, but meanwhile other groups can use the rest. One that fits on
// no node for another reason keeps nothing. Once it does fit, no further group is admitted to its part of the capability.
func (r *Index) reservationFor(g *Group) Resources {
	reserved := g.unused()
	if len(reserved) == 0 || g.Count(Assumed, Bound) > 0 {
		return reserved
	}
	if r.whyForbidden(g) != "" || g.Spec.Defect != "" {
		return nil
	}
	for _, needs := range []Resources{reserved, g.Wanted} {
		for name := range needs {
			if r.lacks(name) {
				maps.DeleteFunc(reserved, func(name corev1.ResourceName, _ int64) bool { return !r.lacks(name) })
				return reserved
			}
		}
	}
	if r.fitsOnNoNode(g) {
		return nil
	}
	return reserved
}

// yields tells whether a group must leave capacity for a gang: one of a higher priority, or of the same that is bound in part.
func (r *Index) yields(g, gang *Group) bool {
	return r.priority(g) < r.priority(gang) || (r.priority(g) == r.priority(gang) && gang.PartiallyBound() && !g.PartiallyBound())
}

// firstBlockedGang returns the first of a queue's gangs that do not fit in what is left of its capability, or nil.
func (r *Index) firstBlockedGang(q *Queue) *Group {
	if q.reservedForKnown {
		return q.reservedFor
	}
	q.reservedFor, q.reservedForKnown = nil, true
	for _, g := range q.groups {
		if !g.Admitted() || g.Spec.Defect != "" || g.Need() == 0 || g.PartlyAssumed() || g.Count(Waiting) < g.Need() || (q.reservedFor != nil && !r.yields(q.reservedFor, g)) ||
			g.forbidden != "" || r.fitsOnNoNode(g) {
			continue
		}
		want := r.nextRequest(g, nil)
		for name, limit := range q.capability {
			if want[name] > 0 && q.Allocated[name]+want[name] > limit && r.couldHold(q, want) {
				q.reservedFor = g
			}
		}
	}
	return q.reservedFor
}
