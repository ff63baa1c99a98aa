package batch

import (
	"cmp"
	"iter"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
)

// Index keeps the totals of every group and queue up to date, at a cost per event that does not depend on their size.
// It is not safe for concurrent use.
type Index struct {
	// Changed is called after each change to a group or to a queue. The other argument is then empty.
	Changed func(group Key, queue string)
	// Freed is called when a node may have gained free capacity, and QueueEdited when the spec of a Queue has changed.
	Freed, QueueEdited func()
	// Reclaims is true if a queue below its share takes capacity back from the others.
	Reclaims bool

	groups     map[Key]*Group
	queues     map[string]*Queue
	priorities map[string]int32 // by PriorityClass
	// capacity is that of the nodes that take pods, and used what all pods hold.
	capacity, used Resources
	nodes          map[string]*node
	cordoned       sets.Set[string]
	usedOn         map[string]Resources
	// guaranteeing are the queues that have a guarantee, and unguaranteed what was last free beside their guarantees.
	guaranteeing map[string]*Queue
	unguaranteed Resources
	// namespaces has those with an annotation about queues.
	namespaces map[string]namespaceRules
	versions   int
}

// NewIndex returns an empty one.
func NewIndex() *Index {
	return &Index{
		Changed: func(Key, string) {}, Freed: func() {}, QueueEdited: func() {},
		groups: map[Key]*Group{}, queues: map[string]*Queue{}, priorities: map[string]int32{},
		capacity: Resources{}, used: Resources{}, nodes: map[string]*node{}, cordoned: sets.New[string](), usedOn: map[string]Resources{},
		guaranteeing: map[string]*Queue{}, namespaces: map[string]namespaceRules{},
	}
}

// Group returns nil if there is neither a PodGroup nor a member.
func (r *Index) Group(key Key) *Group { return r.groups[key] }

// Groups returns every group, in no order.
func (r *Index) Groups() iter.Seq[*Group] { return maps.Values(r.groups) }

// GroupOf returns the group that has a pod as a member, or nil.
func (r *Index) GroupOf(pod *corev1.Pod) *Group {
	if key, ok := KeyOf(pod); ok && r.groups[key].Member(pod.UID) != nil {
		return r.groups[key]
	}
	return nil
}

// Queue returns nil if there is neither a Queue of that name nor a group that names it.
func (r *Index) Queue(name string) *Queue { return r.queues[name] }

// QueueOf returns nil for a group that is in none.
func (r *Index) QueueOf(g *Group) *Queue {
	if g == nil || g.Spec == nil {
		return nil
	}
	return r.queues[g.Spec.Queue]
}

func (r *Index) nextVersion() int {
	r.versions++
	return r.versions
}

// edit takes a group out of its queue's totals, changes it, and puts it back.
func (r *Index) edit(key Key, change func(*Group)) {
	g := r.groups[key]
	if g == nil {
		g = newGroup(key)
		r.groups[key] = g
	}
	before := r.book(g, -1)
	change(g)
	g.noteMinimum()
	g.reserved, g.forbidden = r.reservationFor(g), r.whyForbidden(g)
	after := r.book(g, 1)
	if g.Spec == nil && len(g.members) == 0 {
		delete(r.groups, key)
	}
	r.Changed(key, "")
	if before != nil && before.reservedFor == g {
		before.Version = r.nextVersion()
	}
	if before != after {
		r.queueChanged(before)
	}
	r.queueChanged(after)
	r.checkGuarantees()
}

func (r *Index) book(g *Group, sign int64) *Queue {
	r.used.Add(g.Allocated, sign)
	if g.Spec == nil || g.Spec.Queue == "" {
		return nil
	}
	q := r.queue(g.Spec.Queue)
	q.book(g, sign)
	return q
}

func (r *Index) queue(name string) *Queue {
	if r.queues[name] == nil {
		r.queues[name] = newQueue(name)
	}
	return r.queues[name]
}

func (r *Index) queueChanged(q *Queue) {
	if q == nil {
		return
	}
	if q.capabilityFreed() {
		q.Version = r.nextVersion()
	}
	if q.Object == nil && len(q.groups) == 0 {
		delete(r.queues, q.Name)
	}
	r.Changed(Key{}, q.Name)
}

func (r *Index) editMember(key Key, uid types.UID, change func(*Member)) {
	r.edit(key, func(g *Group) {
		m := cmp.Or(g.members[uid], &Member{})
		before, node := stored(m), m.node()
		g.count(m, -1)
		r.occupy(node, m.request, -1)
		change(m)
		if after := stored(m); before.State() != after.State() || (after.State() == Waiting && !sameSpec(before.Pod(), after.Pod())) {
			g.Version = r.nextVersion()
			if after.State() == Waiting {
				m.suitableNode = r.findSuitable(m)
			}
		}
		g.count(m, 1)
		r.occupy(m.node(), m.request, 1)
		g.members[uid] = m
		if m.Pod() == nil {
			delete(g.members, uid)
		}
		if node != "" && m.node() == "" {
			r.Freed()
		}
	})
}

// stored returns a member as the API server has it.
func stored(m *Member) *Member { return &Member{live: m.live, succeeded: m.succeeded} }

func sameSpec(a, b *corev1.Pod) bool {
	return a.Generation == b.Generation && maps.Equal(a.Labels, b.Labels)
}

// SetPod follows any pod. For a new one before is nil, and for a deleted one after is.
func (r *Index) SetPod(before, after *corev1.Pod) {
	r.follow(before, after, func(m *Member, pod *corev1.Pod) {
		if pod != nil && (m.live == nil || m.live.Generation != pod.Generation) {
			m.request = Request(pod)
		}
		m.live, m.assumed = pod, m.assumed && pod != nil && pod.Spec.NodeName == ""
	})
	// Members are counted with their group.
	outsider := func(pod *corev1.Pod) bool {
		if !OccupiesNode(pod) {
			return false
		}
		_, member := KeyOf(pod)
		return !member
	}
	was, is := outsider(before), outsider(after)
	if was && is && before.UID == after.UID && before.Generation == after.Generation {
		return
	}
	if was {
		r.countOutsider(before, -1)
		r.Freed()
	}
	if is {
		r.countOutsider(after, 1)
	}
	r.checkGuarantees()
}

func (r *Index) countOutsider(pod *corev1.Pod, sign int64) {
	request := Request(pod)
	r.used.Add(request, sign)
	r.occupy(pod.Spec.NodeName, request, sign)
}

// SetSucceededPod follows the pods that have succeeded, for a caller whose SetPod omits them.
func (r *Index) SetSucceededPod(before, after *corev1.Pod) {
	r.follow(before, after, func(m *Member, pod *corev1.Pod) { m.succeeded = pod })
}

func (r *Index) follow(before, after *corev1.Pod, set func(*Member, *corev1.Pod)) {
	var key Key
	var member bool
	if after != nil {
		key, member = KeyOf(after)
	}
	if before != nil {
		if old, was := KeyOf(before); was && (old != key || before.UID != after.UID) {
			r.editMember(old, before.UID, func(m *Member) { set(m, nil) })
		}
	}
	if member {
		r.editMember(key, after.UID, func(m *Member) { set(m, after) })
	}
}

// Assume records that the scheduler has given a pod a node, or has taken that back.
func (r *Index) Assume(pod *corev1.Pod, assumed bool) {
	if g := r.GroupOf(pod); g != nil && g.Member(pod.UID).assumed != assumed {
		r.editMember(g.Key, pod.UID, func(m *Member) {
			m.assumed, m.preempted = assumed && !OccupiesNode(m.Pod()), m.preempted && OccupiesNode(m.Pod())
			m.assumedOn = pod.Spec.NodeName
		})
	}
}

// MarkPreempted records that a placed pod is about to be deleted, or no longer is.
func (r *Index) MarkPreempted(pod *corev1.Pod, preempted bool) {
	if g := r.GroupOf(pod); g != nil {
		r.editMember(g.Key, pod.UID, func(m *Member) { m.preempted = preempted && (m.assumed || OccupiesNode(m.Pod())) })
	}
}

// ReserveCapability reserves a part of its queue's capability for a gang that has preempted, or gives that up.
func (r *Index) ReserveCapability(key Key, reserved bool) {
	if g := r.groups[key]; g != nil && reserved != (g.afterPreemption != nil) {
		r.edit(key, func(g *Group) {
			g.afterPreemption = nil
			if reserved {
				g.afterPreemption = maps.Clone(g.Allocated)
				g.afterPreemption.Add(r.nextRequest(g, nil), 1)
			}
		})
	}
}

// SetPodGroup follows a PodGroup. The spec of a deleted one is nil.
func (r *Index) SetPodGroup(key Key, spec *PodGroup) {
	r.edit(key, func(g *Group) {
		same := g.Spec != nil && spec != nil && g.Spec.Object.GetUID() == spec.Object.GetUID()
		if !same || g.Spec.MinMember != spec.MinMember || g.Spec.Queue != spec.Queue || g.Spec.Defect != spec.Defect ||
			g.Spec.Topology != spec.Topology || !maps.Equal(g.Spec.MinTaskMember, spec.MinTaskMember) ||
			g.Spec.admitted != spec.admitted || g.Spec.whyNotAdmitted != spec.whyNotAdmitted || !maps.Equal(g.Spec.MinResources, spec.MinResources) {
			g.Version = r.nextVersion()
		}
		g.admittedHere = g.admittedHere && same && g.Spec.Queue == spec.Queue && !spec.admitted
		g.Spec = spec
	})
}

// SetQueue follows a Queue. The object of a deleted one is nil.
func (r *Index) SetQueue(name string, object *volcano.Queue) {
	q := r.queue(name)
	var capability Resources
	if object != nil {
		capability = ResourcesOf(object.Spec.Capability)
		// As in Volcano, 0 is no limit for these two, and allows none of any other resource.
		maps.DeleteFunc(capability, func(name corev1.ResourceName, amount int64) bool {
			return amount == 0 && (name == corev1.ResourceCPU || name == corev1.ResourceMemory)
		})
	}
	closed, edited := q.whyClosed(), q.Object == nil || object == nil || !equality.Semantic.DeepEqual(q.Object.Spec, object.Spec)
	q.Object, q.deserved, q.guarantee = object, nil, nil
	if object != nil {
		q.deserved, q.guarantee = ResourcesOf(object.Spec.Deserved), ResourcesOf(object.Spec.Guarantee.Resource)
	}
	if closed != q.whyClosed() || !maps.Equal(q.capability, capability) {
		q.capability, q.Version, q.reservedForKnown = capability, r.nextVersion(), false
	}
	hadGuarantees := len(r.guaranteeing) > 0
	delete(r.guaranteeing, name)
	if len(q.guarantee) > 0 {
		r.guaranteeing[name] = q
	}
	r.queueChanged(q)
	if edited && (hadGuarantees || len(r.guaranteeing) > 0) {
		r.retryQueues()
		r.checkGuarantees()
	}
	if edited {
		r.QueueEdited()
	}
}

// SetPriorityClass follows a PriorityClass. The value of a deleted one is nil.
func (r *Index) SetPriorityClass(name string, value *int32) {
	delete(r.priorities, name)
	if value != nil {
		r.priorities[name] = *value
	}
}
