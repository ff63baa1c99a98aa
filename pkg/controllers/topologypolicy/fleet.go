package topologypolicy

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/controllers"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const (
	// outOfShapeGrace is how long a workload may be out of shape before it gets an event. A new pod is, for a moment.
	outOfShapeGrace = 30 * time.Second
	// eventRepeatInterval is how often that event is repeated. The API server keeps one for an hour.
	eventRepeatInterval = 30 * time.Minute
	reasonOutOfShape    = "OutOfShape"
)

// fleet has the last count of each workload of a policy that counts by workload.
type fleet struct {
	// policy is the compilation that the workloads are counted with. uncounted are those that have not been yet.
	policy    *placement.Policy
	uncounted sets.Set[key]
	summaries map[key]*summary
}

// summary is what a policy's status needs to know of one workload.
type summary struct {
	// Counts has no conditions. It is nil if the workload has no pod under the policy.
	Counts    *v1alpha1.TopologySchedulingPolicyStatus
	Satisfied metav1.Condition
	Ignored   bool
	Overlaps  map[string]overlap
}

func (s *summary) isOutOfShape() bool {
	return s.Counts != nil && s.Satisfied.Status != metav1.ConditionTrue
}

// fleetOf returns the fleet of a policy, or nil if the policy has been compiled again since. For a new compilation it has every
// workload counted again. The caller must hold c.mu.
func (c *Controller) fleetOf(policies *placement.Policies, policy *placement.Policy) *fleet {
	if c.cache.Placement.Policies().Root(policy.Key()) != policy {
		return nil
	}
	if f := c.fleets[policy.Key()]; f != nil && f.policy == policy {
		return f
	}
	f := &fleet{policy: policy, uncounted: sets.New[key](), summaries: map[key]*summary{}}
	for _, pod := range c.pods(policy.Key()) {
		for _, k := range policies.Concerned(pod) {
			if k.IsPart && k.Root() == policy.Key() {
				f.uncounted.Insert(k)
			}
		}
	}
	for k := range f.uncounted {
		c.queue.Add(k)
	}
	c.fleets[policy.Key()] = f
	return f
}

// syncWorkload counts one workload and writes its costs. It has the policy's status written if that has changed anything.
func (c *Controller) syncWorkload(ctx context.Context, k key) error {
	policies := c.cache.Placement.Policies()
	policy := policies.Root(k)
	if policy == nil || !policy.CountsByWorkload() || policy.Err != nil {
		return nil
	}
	object := c.objects.Latest(policy)
	if object == nil {
		return nil // A change is on its way to the queue.
	}
	observed, err := c.observeAndWriteCosts(ctx, policies, k, object.Status.ObservedGeneration != object.Generation)
	s := &summary{Ignored: observed.ignored, Overlaps: observed.overlaps}
	if observed.distribution != nil {
		observed.outages = observed.distribution.CurrentOutages(object.Status.Outages, time.Now()).List
		counts, satisfied := observed.counts()
		s.Counts, s.Satisfied = &counts, satisfied
		if policy.IsCluster() {
			c.reportOutOfShape(k, observed.distribution, s)
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.fleetOf(policies, policy)
	if f == nil {
		return err
	}
	if f.uncounted.Has(k) || !reflect.DeepEqual(f.summaries[k], s) {
		c.enqueue(k.Root())
	}
	f.uncounted.Delete(k)
	f.summaries[k] = s
	if s.Counts == nil {
		delete(c.states, k)
		if !s.Ignored && len(s.Overlaps) == 0 {
			delete(f.summaries, k)
		}
	}
	return err
}

// reportOutOfShape tells a workload's owner, who may not be allowed to read the cluster policy, why it is not in shape.
func (c *Controller) reportOutOfShape(k key, distribution *placement.PodDistribution, s *summary) {
	state, now := c.stateOf(k), time.Now()
	if !s.isOutOfShape() || s.Satisfied.Reason == v1alpha1.ReasonRollingOut || len(distribution.Pods) == 0 {
		state.outOfShapeSince, state.reportedAt = time.Time{}, time.Time{}
		return
	}
	if state.outOfShapeSince.IsZero() {
		state.outOfShapeSince = now
	}
	if left := max(outOfShapeGrace-now.Sub(state.outOfShapeSince), eventRepeatInterval-now.Sub(state.reportedAt)); left > 0 {
		c.queue.AddAfter(k, left)
		return
	}
	state.reportedAt = now
	c.queue.AddAfter(k, eventRepeatInterval)
	c.recorder.Eventf(new(c.cache.Placement.WorkloadReference(distribution.Pods[0].Pod)), nil, corev1.EventTypeWarning, reasonOutOfShape, "Counting",
		"%s", controllers.Shorten("cluster policy "+k.Name+": "+s.Satisfied.Message))
}

// enqueueWorkloads has those workloads of all fleets counted again that a function picks.
func (c *Controller) enqueueWorkloads(delay time.Duration, pick func(key, *summary) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.fleets {
		for k, s := range f.summaries {
			if pick(k, s) {
				c.queue.AddAfter(k, delay)
			}
		}
	}
}

// addUp returns the totals of a policy that counts by workload, or nil while some workloads have not been counted.
func (c *Controller) addUp(policies *placement.Policies, policy *placement.Policy) *observation {
	observed := &observation{nodes: c.allNodes(), overlaps: map[string]overlap{}, distribution: policy.PodDistribution(nil, nil, c.cache.Placement)}
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.fleetOf(policies, policy)
	if f == nil || f.uncounted.Len() > 0 {
		return nil
	}
	observed.total(f.summaries)
	return observed
}

// total adds up the summaries, and keeps the result in place of the observation's own counts.
func (o *observation) total(summaries map[key]*summary) {
	total, _ := o.counts()
	total.Workloads = &v1alpha1.WorkloadsStatus{}
	var outOfShape []key
	for k, s := range summaries {
		for name, other := range s.Overlaps {
			o.overlaps[name] = overlap{pods: o.overlaps[name].pods + other.pods, older: other.older}
		}
		if s.Ignored && s.Counts == nil {
			total.Workloads.Ignored++
		}
		if s.Counts != nil {
			addCounts(&total, s.Counts)
		}
		if s.isOutOfShape() {
			outOfShape = append(outOfShape, k)
		}
	}
	total.Workloads.InShape = total.Workloads.Total - int32(len(outOfShape))
	slices.SortFunc(outOfShape, func(a, b key) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload.Name, b.Workload.Name), cmp.Compare(a.Workload.Kind, b.Workload.Kind))
	})
	for _, k := range outOfShape[:min(len(outOfShape), v1alpha1.MaxOutOfShape)] {
		total.Workloads.OutOfShape = append(total.Workloads.OutOfShape, v1alpha1.WorkloadCause{
			Namespace: k.Namespace, Name: k.Workload.String(), Reason: summaries[k].Satisfied.Reason, Message: controllers.Shorten(summaries[k].Satisfied.Message),
		})
	}
	for d, domain := range total.Placement {
		o.distribution.Placed[d], o.distribution.Target[d] = int(domain.Replicas), int(domain.Desired)
	}
	total.Shape, o.totals = o.distribution.Shape(), &total
}

func addCounts(total, one *v1alpha1.TopologySchedulingPolicyStatus) {
	total.Workloads.Total++
	total.Pending += one.Pending
	total.Gated += one.Gated
	total.Outside += one.Outside
	total.Older += one.Older
	total.Released += one.Released
	for d, domain := range one.Placement {
		sum := &total.Placement[d]
		sum.Replicas += domain.Replicas
		sum.Desired += domain.Desired
		sum.Ready += domain.Ready
		sum.Assigned += domain.Assigned
		sum.OlderReady += domain.OlderReady
		sum.Pinned += domain.Pinned
	}
}

// workloadsSatisfied returns the Satisfied condition of a policy that counts by workload.
func workloadsSatisfied(w *v1alpha1.WorkloadsStatus) metav1.Condition {
	ignored := ""
	if w.Ignored > 0 {
		ignored = fmt.Sprintf("; workloads that run without the policy, for accepting no node of any domain or for a spread constraint: %d", w.Ignored)
	}
	switch {
	case w.Total == 0:
		return newCondition(v1alpha1.ConditionSatisfied, false, v1alpha1.ReasonNoMembers, "no workload belongs to the policy"+cmp.Or(ignored, "; check its selectors, and the condition Overlapping"))
	case w.InShape == w.Total:
		return newCondition(v1alpha1.ConditionSatisfied, true, v1alpha1.ReasonOnTarget, "every workload is in shape"+ignored)
	}
	first := w.OutOfShape[0]
	return newCondition(v1alpha1.ConditionSatisfied, false, first.Reason, fmt.Sprintf("%d of %d workloads are in shape; %s in %s is not: %s%s",
		w.InShape, w.Total, first.Name, first.Namespace, first.Message, ignored))
}
