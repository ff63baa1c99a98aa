package placement

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Unplaced stands for the domain of a pod that has no node yet.
const Unplaced = -2

// Counts counts pods that hold a slot, by where they are.
type Counts struct {
	Placed  []int // by domain
	Outside int
	Waiting int
}

// Total returns the number of pods.
func (t *Counts) Total() int { return sum(t.Placed) + t.Outside + t.Waiting }

// CountsByOwner counts a policy's members by owner. It has no empty tally.
type CountsByOwner map[Owner]*Counts

// Add changes the number of an owner's pods in a domain, which may be Outside or Unplaced.
func (ts CountsByOwner) Add(p *Policy, owner Owner, domain, delta int) {
	t := ts[owner]
	if t == nil {
		t = &Counts{Placed: make([]int, len(p.Domains))}
		ts[owner] = t
	}
	switch domain {
	case Outside:
		t.Outside += delta
	case Unplaced:
		t.Waiting += delta
	default:
		t.Placed[domain] += delta
	}
	if delta < 0 && t.Total() == 0 {
		delete(ts, owner)
	}
}

// Move counts one of an owner's pods in another domain. Either may be Outside or Unplaced.
func (ts CountsByOwner) Move(p *Policy, owner Owner, from, to int) {
	ts.Add(p, owner, to, 1)
	ts.Add(p, owner, from, -1)
}

// Distribution compares the counted members of a policy with its target. Of each workload,
// one revision is counted. It shares no memory with the Tallies that it was taken from.
type Distribution struct {
	Policy *Policy
	Counts
	// Size is N: for each workload, the larger of its counted pods and what it asks for.
	Size int
	// Target is the policy's target for Size.
	Target []int
	// Uncounted are the revisions that have pods but are not counted, and UncountedPods their pods.
	Uncounted     sets.Set[Owner]
	UncountedPods int
	// Replacing tells that the census is for a pod, and an older revision of its workload still has pods.
	Replacing bool
}

// Distribution counts the newest revision of each workload.
func (p *Policy) Distribution(tallies CountsByOwner, workloads Workloads) *Distribution {
	return p.census(tallies, workloads, nil)
}

// DistributionFor counts the pod's own revision of its own workload, and the newest of the others,
// so that each live revision keeps the shape. The tallies must include the pod.
func (p *Policy) DistributionFor(pod *corev1.Pod, tallies CountsByOwner, workloads Workloads) *Distribution {
	return p.census(tallies, workloads, new(OwnerOf(pod)))
}

func (p *Policy) census(tallies CountsByOwner, workloads Workloads, own *Owner) *Distribution {
	c := &Distribution{Policy: p, Counts: Counts{Placed: make([]int, len(p.Domains))}}
	revisions := map[types.UID][]*appsv1.ReplicaSet{} // those that have pods, by controller
	for owner, tally := range tallies {
		asks := 0
		if rs := workloads.ReplicaSet(p.Namespace(), owner); rs != nil {
			if controller := metav1.GetControllerOfNoCopy(rs); controller != nil {
				revisions[controller.UID] = append(revisions[controller.UID], rs)
				continue
			}
			asks = p.share(&rs.Spec.Template, AsksFor(rs))
		} else if set := workloads.StatefulSet(p.Namespace(), owner); set != nil {
			asks = p.share(&set.Spec.Template, int(ptr.Deref(set.Spec.Replicas, 1)))
		} else if own != nil && owner != *own && owner.Kind == KindReplicaSet {
			// A ReplicaSet that is not known yet may be the pod's own next revision, whose waiting pods add no slots.
			tally = &Counts{Placed: tally.Placed, Outside: tally.Outside}
		}
		c.count(tally, asks)
	}
	for controller, live := range revisions {
		var counted *appsv1.ReplicaSet
		if i := slices.IndexFunc(live, func(rs *appsv1.ReplicaSet) bool { return own != nil && rs.UID == own.UID }); i >= 0 {
			counted = live[i]
			c.Replacing = slices.ContainsFunc(live, func(rs *appsv1.ReplicaSet) bool { return compareRevisions(rs, counted) < 0 })
		} else {
			counted = slices.MaxFunc(slices.Concat(live, workloads.Revisions(controller)), compareRevisions)
		}
		c.count(tallies[ownerOfRevision(counted)], p.share(&counted.Spec.Template, AsksFor(counted)))
		for _, rs := range live {
			if rs.UID != counted.UID {
				c.skip(ownerOfRevision(rs), tallies)
			}
		}
	}
	c.Size = min(c.Size, Unlimited)
	c.Target = p.Target(c.Size)
	return c
}

// share returns how many of the pods that a workload asks for are known to be members.
func (p *Policy) share(template *corev1.PodTemplateSpec, asks int) int {
	if p.Selects(template.Labels) {
		return asks
	}
	return 0
}

func (c *Distribution) count(tally *Counts, asks int) {
	if tally == nil {
		c.Size += asks
		return
	}
	for d, placed := range tally.Placed {
		c.Placed[d] += placed
	}
	c.Outside += tally.Outside
	c.Waiting += tally.Waiting
	c.Size += max(asks, tally.Total())
}

func (c *Distribution) skip(owner Owner, tallies CountsByOwner) {
	if c.Uncounted == nil {
		c.Uncounted = sets.New[Owner]()
	}
	c.Uncounted.Insert(owner)
	c.UncountedPods += tallies[owner].Total()
}

func ownerOfRevision(rs *appsv1.ReplicaSet) Owner {
	return Owner{Kind: KindReplicaSet, Name: rs.Name, UID: rs.UID}
}

// BelowTarget returns the domains that are below their target.
func (c *Distribution) BelowTarget() []int {
	return c.domainsWhere(func(d int) bool { return c.Placed[d] < c.Target[d] })
}

// Surplus returns the domains that are above their target.
func (c *Distribution) Surplus() []int {
	return c.domainsWhere(func(d int) bool { return c.Placed[d] > c.Target[d] })
}

// AboveMax returns the domains that are above their cap.
func (c *Distribution) AboveMax() []int {
	return c.domainsWhere(func(d int) bool { return c.Placed[d] > c.Policy.Domains[d].Max })
}

// Misplaced tells whether a member in a domain, which may be Outside or Unplaced, is one of too many there.
func (c *Distribution) Misplaced(domain int) bool {
	return domain == Outside || (domain != Unplaced && c.Placed[domain] > c.Target[domain])
}

// Open returns the number of the target's slots that have no pod.
func (c *Distribution) Open() int {
	open := 0
	for _, d := range c.BelowTarget() {
		open += c.Target[d] - c.Placed[d]
	}
	return open
}

// Slots returns the number of slots in the target. It is below Size if the sequence ends early.
func (c *Distribution) Slots() int { return sum(c.Target) }

func (c *Distribution) domainsWhere(holds func(d int) bool) []int {
	var domains []int
	for d := range c.Placed {
		if holds(d) {
			domains = append(domains, d)
		}
	}
	return domains
}
