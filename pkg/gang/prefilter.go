package gang

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// attempt is one plan for a gang, with all that it needs copied, so that it runs without the lock.
type attempt struct {
	request
	rank
	pod     *corev1.Pod
	version int
	minimum int
	// short tells that the gang is bound in part.
	short bool
	// onlyStuck keeps it from preempting any but stuck gangs.
	onlyStuck bool
	// claims are those that it must respect, and ghosts their pods.
	claims []*claim
	ghosts podSet
	// held are the nodes of the gang's own claim.
	held []string
	// cluster is the snapshot, and crowded that with the others' claims.
	cluster, crowded *simulator.Cluster
	plan             plan
}

// PreFilter plans a gang, or answers from its plan or verdict. Another plugin may run it a second time in a cycle.
func (pl *Gang) PreFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if err := pl.roster.WaitForSync(ctx); err != nil {
		return nil, fwk.AsStatus(err)
	}
	d := pl.decide(ctx, pod)
	if d.attempt != nil {
		pl.planGang(ctx, d.attempt, nodes)
		d = pl.decide(ctx, pod)
	}
	switch {
	case d.attempt != nil: // The gang has changed since its plan.
		return nil, fwk.AsStatus(fmt.Errorf("gang %s changed while it was planned", d.attempt.key.Name))
	case d.refusal != "":
		// Not unresolvable, so that the other PreFilter plugins run too, and may refuse the pod outright.
		return nil, framework.Reject(fwk.Unschedulable, d.refusal)
	case d.node != "":
		state.Write(stateKey, &filterState{node: d.node})
		return &fwk.PreFilterResult{NodeNames: sets.New(d.node)}, nil
	case len(d.claims) > 0:
		state.Write(stateKey, &filterState{claims: d.claims})
		return nil, nil
	}
	return nil, fwk.NewStatus(fwk.Skip)
}

// PreFilterExtensions implements [fwk.PreFilterPlugin].
func (*Gang) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// decision has at most one field set.
type decision struct {
	attempt *attempt
	refusal string
	node    string
	claims  []*claim
}

func (pl *Gang) decide(ctx context.Context, pod *corev1.Pod) decision {
	pl.roster.Lock()
	defer pl.roster.Unlock()
	if pl.standsAlone(pod) {
		claims := pl.claimsAgainstPod(pod)
		if len(claims) > 0 {
			pl.noteCrowded(pod)
		}
		return decision{claims: claims}
	}

	key, _ := batch.KeyOf(pod)
	g, p := pl.roster.Group(key), pl.progressOf(key)
	p.timeout = pl.timeout
	switch {
	case p.start.placeOf(pod) != nil:
		if place := p.start.placeOf(pod); !place.missed {
			return decision{node: place.node}
		}
		return decision{claims: pl.claimsAgainst(pl.claims[key].rank)}
	case g.Member(pod.UID).State() != batch.Waiting || p.start != nil || len(p.unwinding) > 0 || p.halfBound(g, pl.clock.Now()):
		p.parked.add(pod)
		pl.work.Add(job{gang: key})
		return decision{refusal: fmt.Sprintf("waiting for the other pods of gang %.253s", key.Name)}
	case p.verdict.answers(g, pod, ctx.Done()):
		return decision{refusal: p.verdict.text}
	}

	why := g.Incomplete()
	var pods []*corev1.Pod
	if why == "" {
		pods = slices.DeleteFunc(g.Pods(batch.Waiting), func(other *corev1.Pod) bool { return !pl.schedulers.Has(other.Spec.SchedulerName) })
		if len(pods) < g.Need() {
			why = fmt.Sprintf("gang %s needs %d more pods, and only %d have the schedulerName %s", key.Name, g.Need(), len(pods), pod.Spec.SchedulerName)
		}
	}
	if why != "" {
		pl.setClaim(key, nil)
		pl.setVerdict(key, &verdict{text: why, version: g.Version, cycle: ctx.Done(), told: sets.New(pod.UID)})
		return decision{refusal: why}
	}
	a := &attempt{request: request{pods: pods, need: g.Need()}, pod: pod, version: g.Version, minimum: g.Spec.MinMember, short: g.PartiallyBound(), held: pl.claims[key].nodes()}
	// The pods are in order of priority. A gang has no more than the last that it needs.
	a.rank = rank{corehelpers.PodPriority(pods[a.need-1]), a.short || p.eviction != nil, g.Spec.Object.GetCreationTimestamp().Time, key}
	a.claims = pl.claimsAgainst(a.rank)
	return decision{attempt: a}
}

// planGang leaves the gang with a start or a verdict.
func (pl *Gang) planGang(ctx context.Context, a *attempt, nodes []fwk.NodeInfo) {
	began := pl.clock.Now()
	for _, pod := range a.pods {
		// A start that was cut off leaves its members nominated, and so in their own way.
		if pod.Status.NominatedNodeName != "" {
			pl.handle.DeleteNominatedPodIfExists(pod)
		}
	}
	a.prepare(nodes)
	a.plan = pl.place(ctx, a.crowded, a.request, nil, a.held)
	klog.FromContext(ctx).V(3).Info("Planned a gang", "gang", klog.KRef(a.key.Namespace, a.key.Name), "fit", len(a.plan.ghosts), "need", a.need)

	pl.roster.Lock()
	p := pl.progressOf(a.key)
	p.timeout = pl.timeout
	pl.work.Add(job{gang: a.key})
	if !a.plan.complete {
		pl.setVerdict(a.key, &verdict{
			text: a.plan.explain(a.key.Name, a.request, a.minimum), version: a.version, cycle: ctx.Done(), told: sets.New(a.pod.UID),
			gist:    fmt.Sprint(len(a.plan.ghosts), a.need, a.plan.misfit.Name, slices.Sorted(maps.Keys(a.plan.why.Reasons))),
			planned: true, made: began, cost: pl.clock.Since(began), crowded: len(a.claims) > 0, attempt: a,
		})
		pl.roster.Unlock()
		return
	}
	if p.verdict != nil {
		pl.budget.refund(p.verdict.charge)
		pl.work.Add(job{chore: advanceLine})
	}
	p.verdict, p.eviction, p.kept, p.start = nil, nil, nil, newStart(a.plan.ghosts, a.version, pl.clock.Now())
	c := newClaim(a.rank, a.plan.ghosts)
	c.starting = true
	pl.setClaim(a.key, c)
	pl.roster.Unlock()

	others := podSet{}
	others.add(a.plan.ghosts...)
	delete(others, string(a.pod.UID))
	pl.handle.Activate(klog.FromContext(ctx), others)
}

func (a *attempt) prepare(nodes []fwk.NodeInfo) {
	a.request, a.cluster = newRequest(a.pods, a.need), simulator.FromSnapshot(nodes)
	var ghosts []*corev1.Pod
	for _, c := range a.claims {
		ghosts = append(ghosts, c.all()...)
	}
	a.crowded, a.ghosts = a.cluster.WithAll(ghosts), podSet{}
	a.ghosts.add(ghosts...)
}

// setVerdict remembers the message before it, so that PostFilter can tell whether there is news.
func (gs *gangs) setVerdict(key batch.Key, v *verdict) {
	p := gs.progressOf(key)
	if p.verdict != nil {
		v.before = p.verdict.gist
	}
	p.verdict, p.refused, v.gist = v, true, cmp.Or(v.gist, v.text)
	gs.work.Add(job{gang: key})
}
