package placement

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

const (
	// OutageMemory ends an outage in which no pod has had to fall back for this long.
	// We learn that a domain is back only by placing a pod there, which may never happen.
	OutageMemory = time.Hour
	// outagePrecision keeps a burst of fallbacks from writing the policy's status for each pod.
	outagePrecision = time.Minute
)

// Outages are the domains of a policy that pods have waited for in vain, so that the wait is not repeated for each new pod.
// An outage applies to one workload, or with the zero Owner to all. The methods never change the list that they were given.
type Outages struct {
	Policy *Policy
	List   []v1alpha1.Outage
}

func (o Owner) String() string {
	if o == (Owner{}) {
		return ""
	}
	return o.Kind + "/" + o.Name
}

// Expire drops the outages from before the policy's last edit, and those for all workloads that are too old.
func (o *Outages) Expire(now time.Time) {
	o.drop(func(outage v1alpha1.Outage) bool {
		return outage.ObservedGeneration != o.Policy.Object.Generation || (outage.Workload == "" && isOld(outage, now))
	})
}

func isOld(outage v1alpha1.Outage, now time.Time) bool {
	return now.Sub(outage.Time.Time) > OutageMemory
}

// CurrentOutages returns those of a policy's outages that have not expired. None expires for a workload that still
// has an assigned pod without a node, or that pod would try every domain again each hour. The survey must count bound pods only.
func (s *PodDistribution) CurrentOutages(list []v1alpha1.Outage, now time.Time) *Outages {
	waiting := sets.New[string]()
	for _, m := range s.Pods {
		if m.Domain == Unplaced && m.Owner != (Owner{}) && (IsAssigned(m.Pod) || IsGated(m.Pod)) {
			waiting.Insert(m.Owner.String())
		}
	}
	o := &Outages{Policy: s.Policy, List: list}
	o.Expire(now)
	o.drop(func(outage v1alpha1.Outage) bool { return isOld(outage, now) && !waiting.Has(outage.Workload) })
	for _, outage := range list {
		if outage.Workload == "" && isOld(outage, now) && outage.ObservedGeneration == s.Policy.Object.Generation {
			for _, workload := range sets.List(waiting) {
				o.record(outage.Domain, workload, now)
			}
		}
	}
	return o
}

// Has tells whether a domain is in an outage for a workload.
func (o *Outages) Has(domain int, workload Owner) bool {
	return domain >= 0 && (o.index(o.name(domain), "") >= 0 || o.index(o.name(domain), workload.String()) >= 0)
}

// HasAll tells whether all of some domains are.
func (o *Outages) HasAll(domains []int, workload Owner) bool {
	return !slices.ContainsFunc(domains, func(d int) bool { return !o.Has(d, workload) })
}

// Record starts a domain's outage. One for all workloads is prolonged, and takes the place of their own. It returns false if the list is full.
func (o *Outages) Record(domain int, workload Owner, now time.Time) bool {
	return o.record(o.name(domain), workload.String(), now)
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

// Review draws conclusions from the pods that have been bound since each outage was recorded.
//
//   - An outage for all ends when such a pod has brought the domain to its target.
//   - A workload's own outage ends when the domain takes one of its pods.
//   - If another domain takes one, the workload's pods can run, so the outage applies to all.
//
// The survey must count bound pods only.
func (o *Outages) Review(s *PodDistribution, now time.Time) {
	for _, outage := range o.List {
		domain := o.Policy.indexOf(outage.Domain)
		var there, elsewhere bool
		for _, m := range s.Pods {
			if m.Domain != Unplaced && boundAt(m.Pod).After(outage.Time.Time) && (outage.Workload == "" || outage.Workload == m.Owner.String()) {
				there, elsewhere = there || m.Domain == domain, elsewhere || m.Domain != domain
			}
		}
		switch {
		case domain == Outside, there && (outage.Workload != "" || s.Placed[domain] >= s.Target[domain]):
			o.drop(func(other v1alpha1.Outage) bool { return other == outage })
		case elsewhere && outage.Workload != "":
			o.record(outage.Domain, "", now)
		}
	}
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
