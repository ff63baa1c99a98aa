package placement

import (
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

const (
	// OutageMemory is how long an outage lasts after the last fallback. It must expire, because
	// we only learn that a domain has recovered by placing a pod there, which may never happen.
	OutageMemory = time.Hour
	// outagePrecision keeps a burst of fallbacks from writing the policy's status for each pod.
	outagePrecision = time.Minute
)

// Outages are a policy's domains for which a pod's wait has timed out, so that later pods need not wait again. An outage applies
// to one workload, or to all if its Owner is the zero value. The methods replace List, and never modify the slice in place.
type Outages struct {
	Policy *Policy
	List   []v1alpha1.Outage
	// Nodes is needed by RecordFallback and Review, if the policy counts by workload.
	Nodes iter.Seq[*corev1.Node]
}

// Expire drops the outages recorded before the policy's last edit, and the policy-wide ones older than OutageMemory.
func (o *Outages) Expire(now time.Time) {
	o.drop(func(outage v1alpha1.Outage) bool {
		return outage.ObservedGeneration != o.Policy.Object.Generation || (outage.Workload == "" && isOld(outage, now))
	})
}

func isOld(outage v1alpha1.Outage, now time.Time) bool {
	return now.Sub(outage.Time.Time) > OutageMemory
}

// CurrentOutages returns the outages that have not expired. An outage does not expire for a workload that still has a gated or assigned
// pod without a node, or that pod would retry every domain each hour. The distribution must not come from WithAssignments.
func (dist *PodDistribution) CurrentOutages(list []v1alpha1.Outage, now time.Time) *Outages {
	waiting := sets.New[string]()
	for _, m := range dist.Pods {
		if m.Domain == Unplaced && m.Owner != (Owner{}) && (IsAssigned(m.Pod) || IsGated(m.Pod)) {
			waiting.Insert(dist.Policy.outageName(m.Owner))
		}
	}
	o := &Outages{Policy: dist.Policy, List: list}
	o.Expire(now)
	o.drop(func(outage v1alpha1.Outage) bool { return isOld(outage, now) && !waiting.Has(outage.Workload) })
	for _, outage := range list {
		if outage.Workload == "" && isOld(outage, now) && outage.ObservedGeneration == dist.Policy.Object.Generation {
			for _, workload := range sets.List(waiting) {
				o.record(outage.Domain, workload, now)
			}
		}
	}
	return o
}

// Has tells whether a domain is in an outage for a workload.
func (o *Outages) Has(domain int, workload Owner) bool {
	return domain >= 0 && (o.index(o.name(domain), "") >= 0 || o.index(o.name(domain), o.Policy.outageName(workload)) >= 0)
}

// HasAll tells whether all of the domains are in an outage for a workload.
func (o *Outages) HasAll(domains []int, workload Owner) bool {
	return !slices.ContainsFunc(domains, func(d int) bool { return !o.Has(d, workload) })
}

// Record starts an outage, and returns false if the list is full. Recording a policy-wide outage renews it, and replaces the per-workload ones.
func (o *Outages) Record(domain int, workload Owner, now time.Time) bool {
	return o.record(o.name(domain), o.Policy.outageName(workload), now)
}

// RecordFallback notes that a workload's pod has gone elsewhere than to a domain. That starts a policy-wide outage. But under a policy that counts by workload,
// one workload that fits on no node of a healthy domain must not make all others give up on it. There it takes a second workload, or a domain that is down.
func (o *Outages) RecordFallback(domain int, workload Owner, now time.Time) {
	hasOther := slices.ContainsFunc(o.List, func(outage v1alpha1.Outage) bool {
		return outage.Domain == o.name(domain) && outage.Workload != o.Policy.outageName(workload)
	})
	if !o.Policy.CountsByWorkload() || hasOther || o.isDown(domain) {
		workload = Owner{}
	}
	o.Record(domain, workload, now)
}

func (o *Outages) isDown(domain int) bool {
	for node := range o.Nodes {
		if o.Policy.DomainOf(node) == domain && IsNodeReady(node) && !node.Spec.Unschedulable {
			return false
		}
	}
	return true
}

func (o *Outages) record(domain v1alpha1.DomainName, workload string, now time.Time) bool {
	outage := v1alpha1.Outage{Domain: domain, Workload: workload, Time: metav1.NewTime(now).Rfc3339Copy(), ObservedGeneration: o.Policy.Object.Generation}
	if workload == "" {
		o.drop(func(other v1alpha1.Outage) bool { return other.Domain == domain && other.Workload != "" })
	}
	switch i := o.index(domain, workload); {
	case i < 0 && len(o.List) >= v1alpha1.MaxOutages:
		return false
	case i < 0:
		o.List = append(slices.Clone(o.List), outage)
	case workload == "" && now.Sub(o.List[i].Time.Time) >= outagePrecision:
		o.List = slices.Clone(o.List)
		o.List[i] = outage
	}
	return true
}

// End ends a domain's outages.
func (o *Outages) End(domain int) {
	o.drop(func(outage v1alpha1.Outage) bool { return outage.Domain == o.name(domain) })
}

// Review updates the outages from the pods that were bound after each was recorded.
//
//   - A policy-wide outage ends when such a pod has brought the domain to its target.
//   - A workload's own outage ends when the domain takes one of its pods.
//   - If another domain takes one, the workload's pods can run, so that is a fallback.
//
// The distribution must not come from WithAssignments.
func (o *Outages) Review(dist *PodDistribution, now time.Time) {
	for _, outage := range o.List {
		domain := o.Policy.indexOf(outage.Domain)
		var there, elsewhere bool
		var owner Owner
		for _, m := range dist.Pods {
			if m.Domain != Unplaced && boundAt(m.Pod).After(outage.Time.Time) && (outage.Workload == "" || outage.Workload == o.Policy.outageName(m.Owner)) {
				there, elsewhere, owner = there || m.Domain == domain, elsewhere || m.Domain != domain, m.Owner
			}
		}
		switch {
		case domain == Outside, there && (outage.Workload != "" || dist.Placed[domain] >= dist.Target[domain]):
			o.drop(func(other v1alpha1.Outage) bool { return other == outage })
		case elsewhere && outage.Workload != "":
			o.RecordFallback(domain, owner, now)
		}
	}
}

// outageName names an owner in the policy's outages, which all of its workloads share.
func (p *Policy) outageName(owner Owner) string {
	if p.key.IsPart && owner != (Owner{}) {
		return p.Namespace() + "/" + p.key.Workload.String()
	}
	return owner.String()
}

func boundAt(pod *corev1.Pod) time.Time {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionTrue {
			return condition.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

func (o *Outages) name(domain int) v1alpha1.DomainName {
	return v1alpha1.DomainName(o.Policy.Domains[domain].Name)
}

func (o *Outages) index(domain v1alpha1.DomainName, workload string) int {
	return slices.IndexFunc(o.List, func(outage v1alpha1.Outage) bool { return outage.Domain == domain && outage.Workload == workload })
}

func (o *Outages) drop(over func(v1alpha1.Outage) bool) {
	if slices.ContainsFunc(o.List, over) {
		o.List = slices.DeleteFunc(slices.Clone(o.List), over)
	}
}
