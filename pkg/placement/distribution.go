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

// Counts has the number of pods that hold a slot: in each domain, outside all domains, and without a node.
type Counts struct {
	Placed  []int // by domain
	Outside int
	Waiting int
}

// Total returns the number of pods.
func (counts *Counts) Total() int { return sum(counts.Placed) + counts.Outside + counts.Waiting }

// CountsByOwner counts a policy's matching pods by owner. An owner without pods has no entry.
type CountsByOwner map[Owner]*Counts

// Add changes the number of an owner's pods in a domain, which may be Outside or Unplaced.
func (byOwner CountsByOwner) Add(p *Policy, owner Owner, domain, delta int) {
	counts := byOwner[owner]
	if counts == nil {
		counts = &Counts{Placed: make([]int, len(p.Domains))}
		byOwner[owner] = counts
	}
	switch domain {
	case Outside:
		counts.Outside += delta
	case Unplaced:
		counts.Waiting += delta
	default:
		counts.Placed[domain] += delta
	}
	if delta < 0 && counts.Total() == 0 {
		delete(byOwner, owner)
	}
}

// Move moves one of an owner's pods between two domains. Either may be Outside or Unplaced.
func (byOwner CountsByOwner) Move(p *Policy, owner Owner, from, to int) {
	byOwner.Add(p, owner, to, 1)
	byOwner.Add(p, owner, from, -1)
}

// Distribution compares a policy's matching pods with its target. It counts one revision
// of each workload, and shares no memory with the CountsByOwner that it was computed from.
type Distribution struct {
	Policy *Policy
	Counts
	// Size is the sum, over the workloads, of the larger of the counted pods and the desired replicas.
	Size int
	// Target is the policy's target for Size.
	Target []int
	// Uncounted are the revisions that have pods but are not counted. UncountedPods is the number of those pods.
	Uncounted     sets.Set[Owner]
	UncountedPods int
	// Replacing is set by DistributionFor if an older revision of the pod's workload still has pods.
	Replacing bool
}

// Distribution counts the newest revision of each workload.
func (p *Policy) Distribution(byOwner CountsByOwner, workloads Workloads) *Distribution {
	return p.distribution(byOwner, workloads, nil)
}

// DistributionFor counts the pod's own revision of its workload, and the newest revision of other workloads,
// so that every revision that has pods follows the policy. The counts must include the pod.
func (p *Policy) DistributionFor(pod *corev1.Pod, byOwner CountsByOwner, workloads Workloads) *Distribution {
	return p.distribution(byOwner, workloads, new(OwnerOf(pod)))
}

func (p *Policy) distribution(byOwner CountsByOwner, workloads Workloads, own *Owner) *Distribution {
	dist := &Distribution{Policy: p, Counts: Counts{Placed: make([]int, len(p.Domains))}}
	revisions := map[types.UID][]*appsv1.ReplicaSet{} // those that have pods, by controller
	for owner, counts := range byOwner {
		desired := 0
		if rs := workloads.ReplicaSet(p.Namespace(), owner); rs != nil {
			if controller := metav1.GetControllerOfNoCopy(rs); controller != nil {
				revisions[controller.UID] = append(revisions[controller.UID], rs)
				continue
			}
			desired = p.matchingReplicas(&rs.Spec.Template, DesiredReplicas(rs))
		} else if set := workloads.StatefulSet(p.Namespace(), owner); set != nil {
			desired = p.matchingReplicas(&set.Spec.Template, int(ptr.Deref(set.Spec.Replicas, 1)))
		} else if own != nil && owner != *own && owner.Kind == KindReplicaSet {
			// A ReplicaSet that is not cached yet may be the next revision of the pod's workload, so its waiting pods must not add slots.
			counts = &Counts{Placed: counts.Placed, Outside: counts.Outside}
		}
		dist.count(counts, desired)
	}
	for controller, withPods := range revisions {
		var counted *appsv1.ReplicaSet
		if i := slices.IndexFunc(withPods, func(rs *appsv1.ReplicaSet) bool { return own != nil && rs.UID == own.UID }); i >= 0 {
			counted = withPods[i]
			dist.Replacing = slices.ContainsFunc(withPods, func(rs *appsv1.ReplicaSet) bool { return compareRevisions(rs, counted) < 0 })
		} else {
			counted = slices.MaxFunc(slices.Concat(withPods, workloads.Revisions(controller)), compareRevisions)
		}
		dist.count(byOwner[ownerOfRevision(counted)], p.matchingReplicas(&counted.Spec.Template, DesiredReplicas(counted)))
		for _, rs := range withPods {
			if rs.UID != counted.UID {
				dist.skip(ownerOfRevision(rs), byOwner)
			}
		}
	}
	dist.Size = min(dist.Size, Unlimited)
	dist.Target = p.Target(dist.Size)
	return dist
}

// matchingReplicas returns a workload's desired replicas if the policy selects its pod template, and otherwise 0.
func (p *Policy) matchingReplicas(template *corev1.PodTemplateSpec, desired int) int {
	if p.Selects(template.Labels) {
		return desired
	}
	return 0
}

func (dist *Distribution) count(counts *Counts, desired int) {
	if counts == nil {
		dist.Size += desired
		return
	}
	for d, placed := range counts.Placed {
		dist.Placed[d] += placed
	}
	dist.Outside += counts.Outside
	dist.Waiting += counts.Waiting
	dist.Size += max(desired, counts.Total())
}

func (dist *Distribution) skip(owner Owner, byOwner CountsByOwner) {
	if dist.Uncounted == nil {
		dist.Uncounted = sets.New[Owner]()
	}
	dist.Uncounted.Insert(owner)
	dist.UncountedPods += byOwner[owner].Total()
}

func ownerOfRevision(rs *appsv1.ReplicaSet) Owner {
	return Owner{Kind: KindReplicaSet, Name: rs.Name, UID: rs.UID}
}

// BelowTarget returns the domains that are below their target.
func (dist *Distribution) BelowTarget() []int {
	return dist.domainsWhere(func(d int) bool { return dist.Placed[d] < dist.Target[d] })
}

// Surplus returns the domains that are above their target.
func (dist *Distribution) Surplus() []int {
	return dist.domainsWhere(func(d int) bool { return dist.Placed[d] > dist.Target[d] })
}

// AboveMax returns the domains that are above their maxReplicas.
func (dist *Distribution) AboveMax() []int {
	return dist.domainsWhere(func(d int) bool { return dist.Placed[d] > dist.Policy.Domains[d].Max })
}

// Misplaced tells whether a pod in this domain is outside the policy or in a domain above its target. An Unplaced pod is not.
func (dist *Distribution) Misplaced(domain int) bool {
	return domain == Outside || (domain != Unplaced && dist.Placed[domain] > dist.Target[domain])
}

// Open returns the number of the target's slots that have no pod.
func (dist *Distribution) Open() int {
	open := 0
	for _, d := range dist.BelowTarget() {
		open += dist.Target[d] - dist.Placed[d]
	}
	return open
}

// Slots returns the number of slots in the target. It is less than Size if the policy has too few slots.
func (dist *Distribution) Slots() int { return sum(dist.Target) }

func (dist *Distribution) domainsWhere(holds func(d int) bool) []int {
	var domains []int
	for d := range dist.Placed {
		if holds(d) {
			domains = append(domains, d)
		}
	}
	return domains
}
