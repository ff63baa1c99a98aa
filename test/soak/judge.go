package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
)

// restartedAt is the annotation that tells the revisions of an app apart.
const restartedAt = "kubectl.kubernetes.io/restartedAt"

// judge checks each bind, release and eviction. No component can know of a change at once, so an act
// is right if it was right under any shape, size, zone and evacuation that has held since the last pause.
type judge struct {
	mu    sync.Mutex
	pods  map[string]*corev1.Pod
	apps  map[string]*appHistory
	zones map[string]*recent[int] // by node; a lost one is in zone -1
	// hot tells whether each node has had the load taint, and relieved when it last lost a pod for load.
	hot      map[string]*recent[bool]
	relieved map[string]time.Time
	// closed tells whether each node has been cordoned or had any taint.
	closed map[string]*recent[bool]
	// granted are the pods for whose eviction a budget has been charged.
	granted sets.Set[string]
	// bound are the pods that have ever had a node, and replaced those that the controller has evicted.
	bound, replaced sets.Set[string]

	// releases has the released pods that are not terminating, and revisions each ReplicaSet by the generateName of its pods.
	releases  map[string]*release
	revisions map[string]*revisionHistory
	// restoredSince has, for a pod, those that were given back while it had no node. It may have been given the slot of one.
	restoredSince map[string]sets.Set[string]
	inFault       bool
	faultEnded    time.Time
	now           func() time.Time

	policies    map[string]*policyHistory
	evacuations map[string]*evacuationHistory
	// evictedFirst has the revision of each pod that was evicted without a surge since the last pause.
	evictedFirst map[string]string
	// unexcusedMoves counts by revision the moves that have started since the last pause, less those that have been excused.
	unexcusedMoves          map[string]int
	paused, twoLeadersUntil time.Time

	moved            time.Time
	fleet            fleetCounts
	binds, evictions int
	surges           surgeCounts
	findings         []error
}

// recent is a value, and those that it has had since the last pause.
type recent[T comparable] struct {
	now  T
	seen sets.Set[T]
}

func (r *recent[T]) set(value T) {
	r.now = value
	if r.seen == nil {
		r.seen = sets.New[T]()
	}
	r.seen.Insert(value)
}

func (r *recent[T]) forget() { r.seen = sets.New(r.now) }

type appHistory struct {
	// shared names the policy that has the app while none has the app's own name.
	shared      string
	restartedAt string
	// sizes are those that the Deployment has asked for, and most is the most pods that one revision has had.
	sizes recent[int]
	most  int
	// maxSurges has 0 for the strategy Recreate.
	maxSurges        recent[intstr.IntOrString]
	progressDeadline time.Duration
	// excusedFailures counts the moves that have failed through the soak's own doing since a surge last finished.
	excusedFailures int
}

func newJudge() *judge {
	return &judge{
		pods: map[string]*corev1.Pod{}, apps: map[string]*appHistory{}, zones: map[string]*recent[int]{},
		hot: map[string]*recent[bool]{}, relieved: map[string]time.Time{}, granted: sets.New[string](),
		bound: sets.New[string](), replaced: sets.New[string](),
		releases: map[string]*release{}, revisions: map[string]*revisionHistory{}, restoredSince: map[string]sets.Set[string]{}, now: time.Now,
		closed: map[string]*recent[bool]{}, policies: map[string]*policyHistory{}, evacuations: map[string]*evacuationHistory{}, evictedFirst: map[string]string{},
		unexcusedMoves: map[string]int{},
	}
}

func (j *judge) app(name string) *appHistory {
	if j.apps[name] == nil {
		j.apps[name] = &appHistory{}
	}
	return j.apps[name]
}

func (j *judge) nodeChanged(name string, node *corev1.Node) {
	if j.zones[name] == nil {
		j.zones[name], j.hot[name], j.closed[name] = &recent[int]{}, &recent[bool]{}, &recent[bool]{}
	}
	if node == nil {
		j.zones[name].set(-1)
		return
	}
	j.zones[name].set(zoneIndex(node.Labels[corev1.LabelTopologyZone]))
	j.closed[name].set(node.Spec.Unschedulable || len(node.Spec.Taints) > 0)
	j.hot[name].set(loadwatcher.IsTainted(node))
}

func evictionOf(pod *corev1.Pod) *corev1.PodCondition {
	if pod != nil {
		if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == "EvictionByEvictionAPI" }); i >= 0 {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

func (j *judge) podChanged(name string, pod *corev1.Pod) {
	before := j.pods[name]
	defer j.followSurges(name, before, pod)
	if pod == nil {
		delete(j.pods, name)
		delete(j.restoredSince, name)
		j.granted.Delete(name)
		j.moved = time.Now()
		return
	}
	j.pods[name] = pod
	switch history := j.app(pod.Labels["app"]); {
	case before == nil:
		j.moved, history.most = time.Now(), max(history.most, len(j.revisionOf(pod)))
	case before.Spec.NodeName != pod.Spec.NodeName:
		j.moved = time.Now()
		j.binds++
		j.bound.Insert(name)
		j.checkBind(pod, history)
		j.excuseIfMisled(pod, history)
	case pod.Spec.NodeName == "": // Replacing a pod that has no node costs nothing.
	case evictionOf(before) == nil && evictionOf(pod) != nil && before.DeletionTimestamp == nil: // Evicting a pod that is ending does nothing.
		j.moved = time.Now()
		j.evictions++
		j.checkEviction(before, history)
	}
}

// revisionOf returns the pods of a pod's ReplicaSet that are not terminating. A released pod is not one of them.
func (j *judge) revisionOf(pod *corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Collect(maps.Values(j.pods)), func(other *corev1.Pod) bool {
		return other.DeletionTimestamp != nil || isReleased(other) || other.GenerateName != pod.GenerateName
	})
}

// count returns how many pods of a pod's revision have surely been in a zone, and how many possibly. The pod counts in both.
func (j *judge) count(pod *corev1.Pod, zone int) (surely, possibly int) {
	pods := j.revisionOf(pod)
	if isReleased(pod) {
		pods = append(pods, pod)
	}
	for _, other := range pods {
		if zones := j.zones[other.Spec.NodeName]; zones != nil && zones.seen.Has(zone) {
			possibly++
			if (zones.seen.Len() == 1 && !j.mayBeEvacuated(other.Spec.NodeName) && !j.restoredSince[pod.Name].Has(other.Name)) || other.Name == pod.Name {
				surely++
			}
		}
	}
	return surely, possibly
}

func (j *judge) checkBind(pod *corev1.Pod, history *appHistory) {
	size := max(history.most, slices.Max(history.sizes.seen.UnsortedList()))
	node, layouts := pod.Spec.NodeName, j.recentLayouts(pod.Labels["app"])
	if slices.ContainsFunc(layouts, j.mayBeLastResort) {
		return
	}
	evacuated := false
	for zone := range j.zones[node].seen {
		if zone < 0 {
			continue
		}
		// A pod may be assigned before its node is evacuated, and bound after others have been by the new layout. So the two may differ.
		isOpen := slices.ContainsFunc(layouts, func(l layout) bool { return !l.evacuated.has(node, zone) })
		surely, _ := j.count(pod, zone)
		if isOpen && slices.ContainsFunc(layouts, func(l layout) bool {
			_, most := l.bounds(size, zone)
			// A pod may also take a fixed slot that is open.
			return surely <= max(most, l.replicas[zone]) || (l.fallback && l.replicas[zone] > 0)
		}) {
			return
		}
		evacuated = evacuated || !isOpen
	}
	if evacuated {
		j.find("pod %s was bound to an evacuated node: %s", pod.Name, j.describe(pod, history))
		return
	}
	j.find("pod %s was bound against its policy: %s", pod.Name, j.describe(pod, history))
}

func (j *judge) checkEviction(pod *corev1.Pod, history *appHistory) {
	if podutils.IsPodReady(pod) && !j.granted.Has(pod.Name) {
		j.find("pod %s was evicted without its budget's leave", pod.Name)
	}
	j.checkReadyCount(pod, history)
	if isReleased(pod) { // Its cause was checked when it was released.
		j.surges.finished++
		history.excusedFailures = 0
		return
	}
	j.checkCause(pod, history, "evicted")
	j.evictedFirst[pod.Name] = pod.GenerateName
	j.unexcusedMoves[pod.GenerateName]++
	j.checkMovesInFlight(pod)
}

// checkCause judges the act that starts a move. It also finds a second move for one cause: the first has taken the cause away.
func (j *judge) checkCause(pod *corev1.Pod, history *appHistory, act string) {
	node, size := pod.Spec.NodeName, slices.Min(history.sizes.seen.UnsortedList())
	layouts := j.recentLayouts(pod.Labels["app"])
	for zone := range j.zones[node].seen {
		if zone < 0 {
			return
		}
		_, possibly := j.count(pod, zone)
		for _, l := range layouts {
			if fewest, _ := l.bounds(size, zone); possibly > fewest || l.evacuated.has(node, zone) {
				return
			}
		}
	}
	// The descheduler records a move in whole seconds, and a delayed request comes after that.
	if !j.hot[node].seen.Has(true) || time.Since(j.relieved[node]) < nodeBackoff-2*time.Second {
		j.find("pod %s was %s without cause: %s", pod.Name, act, j.describe(pod, history))
	}
	j.relieved[node] = time.Now()
}

func (j *judge) describe(pod *corev1.Pod, history *appHistory) string {
	var places []string
	for _, other := range j.revisionOf(pod) {
		if zones := j.zones[other.Spec.NodeName]; zones != nil {
			places = append(places, fmt.Sprint(other.Spec.NodeName, sets.List(zones.seen)))
		}
	}
	slices.Sort(places)
	return fmt.Sprintf("it is on %s, the shapes were %v, the sizes %v, the evacuations %v, and its revision's nodes and their zones are %s",
		pod.Spec.NodeName, j.recentShapes(pod.Labels["app"]), sets.List(history.sizes.seen), j.recentSelections(false), strings.Join(places, " "))
}

func (j *judge) find(format string, args ...any) {
	j.findings = append(j.findings, fmt.Errorf(time.Now().Format("15:04:05.0 ")+format, args...))
}

func (j *judge) accuse(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.find(format, args...)
}

func (j *judge) result() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	errs := slices.Clone(j.findings)
	for name := range j.releases {
		errs = append(errs, j.overdue(name))
	}
	if removed := j.replaced.Intersection(j.bound); removed.Len() > 0 {
		errs = append(errs, fmt.Errorf("the controller has removed the bound pods %v", sets.List(removed)))
	}
	return errors.Join(errs...)
}

func (j *judge) noteReplacement(pod string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.replaced.Insert(pod)
}

// stillGated fails for any gated pod. No policy here has a cap and no pod another gate, so there is never a cause to hold one.
func (j *judge) stillGated() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, pod := range j.pods {
		if len(pod.Spec.SchedulingGates) > 0 && pod.DeletionTimestamp == nil {
			return fmt.Errorf("pod %s stays gated without cause; its labels are %v", pod.Name, pod.Labels)
		}
	}
	return nil
}

func (j *judge) lastMove() time.Time {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.moved
}

// forget ends the allowance for what held before now.
func (j *judge) forget() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.forgetEvacuations()
	clear(j.evictedFirst)
	clear(j.unexcusedMoves)
	for _, policy := range j.policies {
		policy.shapes.forget()
	}
	for name, history := range j.apps {
		history.excusedFailures = min(history.excusedFailures, j.recordedFailures(name))
		history.sizes.forget()
		history.maxSurges.forget()
		history.most = 0
	}
	for _, revision := range j.revisions {
		revision.sizes, revision.undone = revision.sizes[max(len(revision.sizes)-1, 0):], nil
	}
	for _, pod := range j.pods {
		history := j.app(pod.Labels["app"])
		history.most = max(history.most, len(j.revisionOf(pod)))
	}
	for name, zones := range j.zones {
		zones.forget()
		j.hot[name].forget()
		j.closed[name].forget()
	}
}

func (j *judge) counts() (binds, evictions int, surges surgeCounts) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.binds, j.evictions, j.surges
}

func (j *judge) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return fmt.Sprintf("%d binds, %d evictions (%d of released pods), %d replacements, %d surges, %d undos, %d probes, %d evacuations and %d cluster policy edits judged; at most %d moves at once",
		j.binds, j.evictions, j.surges.finished, j.replaced.Len(), j.surges.started, j.surges.undone, j.surges.probes,
		j.fleet.evacuations, j.fleet.clusterEdits, j.fleet.mostMoves)
}
