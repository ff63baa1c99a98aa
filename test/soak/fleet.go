package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// These are the judge's rules for evacuations, for policies that count by workload, and for the limit on all moves.

// policyHistory is what the judge knows of a policy of either kind.
type policyHistory struct {
	// object is nil once the policy is deleted.
	object *v1alpha1.TopologySchedulingPolicy
	shapes recent[shape]
}

// evacuationHistory is what the judge knows of an evacuation.
type evacuationHistory struct {
	object  *v1alpha1.TopologyEvacuation
	selects selection
	exists  recent[bool]
}

func (e *evacuationHistory) hasExpired(now time.Time) bool {
	return e.object.Spec.Until != nil && !now.Before(e.object.Spec.Until.Time)
}

// fleetCounts counts evacuations and edits of the cluster policy. mostMoves is the most that have been in flight at once.
type fleetCounts struct{ evacuations, clusterEdits, mostMoves int }

// policy returns the history of a policy. In the soak, no two have the same name.
func (j *judge) policy(name string) *policyHistory {
	if j.policies[name] == nil {
		j.policies[name] = &policyHistory{}
		j.policies[name].shapes.set(shape{})
	}
	return j.policies[name]
}

func (j *judge) policyChanged(name string, policy *v1alpha1.TopologySchedulingPolicy) {
	history := j.policy(name)
	before, old := history.object, history.shapes.now
	history.object = policy
	if policy == nil {
		history.shapes.set(shape{})
		return
	}
	s := shapeOf(policy)
	history.shapes.set(s)
	switch {
	case before == nil || !s.cluster:
	case before.Generation != policy.Generation:
		j.fleet.clusterEdits++
	case s.unnamed && before.Status.ObservedGeneration == policy.Generation:
		for zone := range zoneCount {
			if s.replicas[zone] < old.replicas[zone] && !mayBeMistyped(before, zone) {
				j.find("policy %s has forgotten a zone within a day: it had %s, and has %s", name, old, s)
			}
		}
	}
}

// mayBeMistyped tells whether a zone appeared after the others, so that it is forgotten if its first node is relabelled.
func mayBeMistyped(policy *v1alpha1.TopologySchedulingPolicy, zone int) bool {
	return policy.Status.Discovered != nil && slices.ContainsFunc(policy.Status.Discovered.Domains, func(d v1alpha1.DiscoveredDomain) bool {
		return string(d.Name) == string(rune('a'+zone)) && d.IntroducedBy != ""
	})
}

func (j *judge) evacuationChanged(name string, object *v1alpha1.TopologyEvacuation) {
	e := j.evacuations[name]
	if object == nil {
		e.exists.set(false)
		return
	}
	if e == nil {
		e = &evacuationHistory{}
		e.exists.set(false)
		j.evacuations[name] = e
		j.fleet.evacuations++
	}
	e.object, e.selects = object, selectionOf(object)
	e.exists.set(true)
}

func selectionOf(evacuation *v1alpha1.TopologyEvacuation) (s selection) {
	for key, value := range evacuation.Spec.NodeSelector.MatchLabels {
		if key == corev1.LabelTopologyZone {
			s.zones[zoneIndex(string(value))] = true
		} else {
			s.nodes = []string{string(value)}
		}
	}
	return s
}

// forgetEvacuations drops those that are gone. The soak pauses only when none is about to expire.
func (j *judge) forgetEvacuations() {
	for name, e := range j.evacuations {
		e.exists.forget()
		if !e.exists.now {
			delete(j.evacuations, name)
		}
	}
	j.paused = j.now()
}

// recentSelections returns what each set of evacuations selects that a component may take to be in force.
// With anySubset, that includes the sets that are left when a policy ignores some of them.
func (j *judge) recentSelections(anySubset bool) []selection {
	all := []selection{{}}
	for _, e := range j.evacuations {
		if e.hasExpired(j.paused) {
			continue
		}
		var with []selection
		for _, others := range all {
			with = append(with, others.union(e.selects))
		}
		if anySubset || e.exists.seen.Has(false) || e.hasExpired(j.now()) {
			with = append(with, all...)
		}
		all = with
	}
	return all
}

// recentShapes returns those that an app has had since the last pause. Its own policy comes before the one that it shares.
func (j *judge) recentShapes(app string) []shape {
	shapes := j.policy(app).shapes.seen
	if shared := j.app(app).shared; shared != "" && shapes.Has(shape{}) {
		shapes = shapes.Union(j.policy(shared).shapes.seen)
	}
	return shapes.Difference(sets.New(shape{})).UnsortedList()
}

// recentLayouts returns each one that a component may apply to an app. Its caches of the three kinds fall behind separately.
func (j *judge) recentLayouts(app string) (layouts []layout) {
	nodes := nodeZones{}
	for name, zones := range j.zones {
		nodes[name] = zones.seen
	}
	for _, s := range j.recentShapes(app) {
		mayIgnoreSome := false
		for _, evacuated := range j.recentSelections(false) {
			own := s.layouts(nodes, evacuated)
			layouts = append(layouts, own...)
			mayIgnoreSome = mayIgnoreSome || (!evacuated.isEmpty() && slices.ContainsFunc(own, func(l layout) bool { return l.evacuated.isEmpty() }))
		}
		if mayIgnoreSome {
			for _, evacuated := range j.recentSelections(true) {
				layouts = append(layouts, s.layouts(nodes, evacuated)...)
			}
		}
	}
	return layouts
}

// inForce returns the evacuations that are.
func (j *judge) inForce() (evacuations []*v1alpha1.TopologyEvacuation) {
	for _, e := range j.evacuations {
		if e.exists.now && !e.hasExpired(j.now()) {
			evacuations = append(evacuations, e.object)
		}
	}
	return evacuations
}

// mayBeEvacuated tells whether a component may take a node to be evacuated from its zone, and so leave its pods out of that zone's count.
func (j *judge) mayBeEvacuated(node string) bool {
	for _, e := range j.evacuations {
		if !e.hasExpired(j.paused) && slices.Contains(e.selects.nodes, node) {
			return true
		}
	}
	return false
}

// mayBeLastResort tells whether each zone of a cluster policy may have had no node for a pod, which may then run anywhere.
func (j *judge) mayBeLastResort(l layout) bool {
	for name, zones := range j.zones {
		if zones.seen.Len() == 1 && zones.now >= 0 && l.replicas[zones.now] > 0 && !j.closed[name].seen.Has(true) && !l.evacuated.has(name, zones.now) {
			return false
		}
	}
	return l.cluster
}

// checkMovesInFlight judges the act that starts a move. A move counts from then until its record is gone, or the move is plainly over:
// if the answer to a write is lost, a record can stay that the descheduler does not know of.
func (j *judge) checkMovesInFlight(pod *corev1.Pod) {
	var pods []string
	for _, policy := range j.policies {
		if policy.object == nil {
			continue
		}
		for _, record := range policy.object.Status.Moves {
			for _, move := range record.InFlight {
				if move.Pod == pod.Name || j.isMoving(move.Pod) {
					pods = append(pods, move.Pod)
				}
			}
		}
	}
	limit := maxConcurrentMoves
	if j.now().Before(j.twoLeadersUntil) {
		limit++
	}
	j.fleet.mostMoves = max(j.fleet.mostMoves, len(pods))
	if len(pods) > limit {
		j.find("with pod %s, %d moves are in flight, and maxConcurrentMoves is %d: %v", pod.Name, len(pods), maxConcurrentMoves, pods)
	}
}

// isMoving tells whether a pod is released, or was evicted first and its ReplicaSet is short of Ready pods.
func (j *judge) isMoving(name string) bool {
	revision, evicted := j.evictedFirst[name]
	if !evicted {
		return j.releases[name] != nil
	}
	sizes := j.revision(revision).sizes
	ready, _ := j.ready(revision)
	return isServing(j.pods[name]) || (len(sizes) > 0 && ready < sizes[len(sizes)-1])
}

// allowTwoLeaders excuses one move too many for a while. A frozen descheduler may finish a request when it wakes, before it exits.
func (j *judge) allowTwoLeaders(d time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.twoLeadersUntil = j.now().Add(d)
}

// policyOf returns the name of the policy that has an app now.
func (j *judge) policyOf(app string) string {
	if j.policy(app).object == nil {
		return j.app(app).shared
	}
	return app
}

// appState is where an app's pods are now, and where they should be.
type appState struct {
	name, policy string
	size         int
	layout       layout
	// pods are those that are not terminating. The numbers have the newest revision, but for older.
	pods                    []*corev1.Pod
	placed, ready           counts
	pending, outside, older int
}

// isInShape tells whether the app's pods are all where one of its targets has them.
func (a *appState) isInShape() bool {
	return len(a.pods) == a.size && slices.Contains(a.layout.targets(a.size), a.placed)
}

// appStates returns the state of each app that has pods.
func (j *judge) appStates() []*appState {
	nodes, states := nodeZones{}, map[string]*appState{}
	for name, zones := range j.zones {
		nodes[name] = sets.New(zones.now)
	}
	for _, pod := range j.pods {
		if pod.DeletionTimestamp != nil || isReleased(pod) {
			continue
		}
		name := pod.Labels["app"]
		if states[name] == nil {
			policy := j.policyOf(name)
			states[name] = &appState{name: name, policy: policy, size: j.app(name).sizes.now, layout: j.policy(policy).shapes.now.layoutUnder(nodes, j.inForce())}
		}
		a, node := states[name], pod.Spec.NodeName
		a.pods = append(a.pods, pod)
		switch {
		case pod.Annotations[restartedAt] != j.app(name).restartedAt:
			a.older++
		case node == "":
			a.pending++
		case a.layout.isOutside(node, j.zones[node].now):
			a.outside++
		default:
			a.placed[j.zones[node].now]++
			if isServing(pod) {
				a.ready[j.zones[node].now]++
			}
		}
	}
	return slices.SortedFunc(maps.Values(states), func(a, b *appState) int { return strings.Compare(a.name, b.name) })
}

// podsOn counts an app's pods on the nodes of a selection.
func (j *judge) podsOn(a *appState, s selection) (pods int) {
	for _, pod := range a.pods {
		if node := pod.Spec.NodeName; node != "" && s.has(node, j.zones[node].now) {
			pods++
		}
	}
	return pods
}

// unsettled fails until every pod that can leave evacuated nodes has left, and each status agrees with the judge's own count.
func (j *judge) unsettled() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	var zones []int
	for _, zone := range j.zones {
		if zone.now >= 0 {
			zones = append(zones, zone.now)
		}
	}
	if len(zones) == 0 {
		return nil // A cluster policy then ignores every workload.
	}
	var errs []error
	apps := j.appStates()
	for _, a := range apps {
		errs = append(errs, j.checkHasLeft(a))
	}
	for name, e := range j.evacuations {
		if e.exists.now {
			errs = append(errs, j.checkEvacuationStatus(name, e, apps, len(zones)))
		}
	}
	for name, policy := range j.policies {
		s := policy.shapes.now
		if s.byWorkload {
			errs = append(errs, checkTotals(name, policy.object, apps))
		}
		if s.unnamed && slices.ContainsFunc(zones, func(zone int) bool { return s.replicas[zone] == 0 }) {
			errs = append(errs, fmt.Errorf("policy %s has not discovered every zone that has a node: it has %s", name, s))
		}
	}
	return errors.Join(errs...)
}

// checkHasLeft fails for a pod on an evacuated node, if a zone that has another node is below its target.
// It spares an app that waits for pods, because its budget may then forbid a move.
func (j *judge) checkHasLeft(a *appState) error {
	waits := len(a.pods) != a.size || a.older > 0 || slices.ContainsFunc(a.pods, func(pod *corev1.Pod) bool { return !isServing(pod) })
	pods := j.podsOn(a, a.layout.evacuated)
	if pods == 0 || (waits && !a.layout.isSatisfiable(a.size)) {
		return nil
	}
	for _, target := range a.layout.targets(a.size) {
		hasPlace := false
		for zone, state := range a.layout.states {
			hasPlace = hasPlace || (state == keepsNodes && a.placed[zone] < target[zone])
		}
		if !hasPlace {
			return nil
		}
	}
	return fmt.Errorf("%s keeps %d pods on evacuated nodes, though it has another place: it is %v, and should be one of %v", a.name, pods, a.placed, a.layout.targets(a.size))
}

func (j *judge) checkEvacuationStatus(name string, e *evacuationHistory, apps []*appState, allNodes int) error {
	type figures struct{ Nodes, Leaving, Staying, WithoutPolicy int }
	var want figures
	hasOpenNode := false
	for node, zones := range j.zones {
		if e.selects.has(node, zones.now) {
			want.Nodes++
		}
		isSelectedBy := func(other *v1alpha1.TopologyEvacuation) bool { return selectionOf(other).has(node, zones.now) }
		hasOpenNode = hasOpenNode || (zones.now >= 0 && !slices.ContainsFunc(j.inForce(), isSelectedBy))
	}
	for _, a := range apps {
		for _, pod := range a.pods {
			switch node := pod.Spec.NodeName; {
			case node == "" || !e.selects.has(node, j.zones[node].now):
			case a.layout.evacuated.has(node, j.zones[node].now):
				want.Leaving++
			default:
				want.Staying++
			}
		}
	}
	status := e.object.Status
	c := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionEvacuated)
	if c == nil || c.ObservedGeneration != e.object.Generation {
		return fmt.Errorf("evacuation %s has no current condition Evacuated", name)
	}
	condition := "True Complete"
	switch {
	case e.hasExpired(j.now()):
		condition, want = "False Ended", figures{}
	case want.Nodes == 0 && c.Reason == v1alpha1.ReasonNoNodes: // The controller may never have seen the nodes that it had.
		condition = "False NoNodes"
	case want.Nodes == allNodes || (want.Staying > 0 && !hasOpenNode):
		condition = "False EveryNode"
	case want.Leaving > 0:
		condition = "False Leaving"
	case want.Staying > 0:
		condition = "True SomeStay"
	}
	have := figures{int(status.Nodes), int(status.Leaving), int(status.Staying), int(status.WithoutPolicy)}
	if have != want || condition != string(c.Status)+" "+c.Reason {
		return fmt.Errorf("evacuation %s says %s %s %+v, and the judge sees %s %+v: %+v", name, c.Status, c.Reason, have, condition, want, status.Workloads)
	}
	return nil
}

// checkTotals compares the status of a policy that counts by workload with the sums over its apps.
func checkTotals(name string, policy *v1alpha1.TopologySchedulingPolicy, apps []*appState) error {
	type totals struct {
		Replicas, Ready                                            counts
		Desired, Pending, Outside, Older, Released, Total, Ignored int
	}
	var want totals
	// An app may match a target that is not its own, if that has pods in a zone without nodes.
	var surelyInShape, possiblyInShape int
	for _, a := range apps {
		if a.policy != name {
			continue
		}
		for zone := range zoneCount {
			want.Replicas[zone] += a.placed[zone]
			want.Ready[zone] += a.ready[zone]
		}
		want.Desired += max(a.size, len(a.pods)-a.older)
		want.Pending += a.pending
		want.Outside += a.outside
		want.Older += a.older
		want.Total++
		if a.isInShape() {
			possiblyInShape++
			if a.layout.isSatisfiable(a.size) {
				surelyInShape++
			}
		}
	}
	status := policy.Status
	if status.ObservedGeneration != policy.Generation || status.Workloads == nil {
		return fmt.Errorf("policy %s has no current totals", name)
	}
	have := totals{
		Pending: int(status.Pending), Outside: int(status.Outside), Older: int(status.Older), Released: int(status.Released),
		Total: int(status.Workloads.Total), Ignored: int(status.Workloads.Ignored),
	}
	for _, domain := range status.Placement {
		zone := zoneIndex(string(domain.Name))
		have.Replicas[zone], have.Ready[zone] = int(domain.Replicas), int(domain.Ready)
		have.Desired += int(domain.Desired)
	}
	// The newest revision of a stalled rollout asks for fewer or more pods than its Deployment.
	if want.Older > 0 {
		want.Desired = have.Desired
	}
	switch inShape := int(status.Workloads.InShape); {
	case have != want:
		return fmt.Errorf("policy %s has the totals %+v, and the judge counts %+v", name, have, want)
	case inShape < surelyInShape || inShape > possiblyInShape:
		return fmt.Errorf("policy %s has %d workloads in shape, and the judge counts %d to %d: %+v", name, inShape, surelyInShape, possiblyInShape, status.Workloads.OutOfShape)
	case meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionSatisfied) != (inShape > 0 && inShape == want.Total):
		return fmt.Errorf("policy %s has %d of %d workloads in shape, which its condition Satisfied contradicts", name, inShape, want.Total)
	}
	return nil
}
