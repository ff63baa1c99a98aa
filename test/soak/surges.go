package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// These are the judge's rules for surges. They share no code with packages surge and moves, so as to check them.

const (
	// undoWithin is how long a pod may stay released after its deadline. The controller waits 15 seconds of it for the descheduler.
	undoWithin = 30 * time.Second
	// faultLasts is how long after a fault a component may still be behind. Informers back off for up to a minute.
	faultLasts = 75 * time.Second
)

// release is what the judge knows of a pod's surge.
type release struct {
	app, revision string
	deadline      time.Time
	// size is the Deployment's, as the descheduler saw it.
	size int
	// readyBefore is the revision's Ready count before the move.
	readyBefore int
	// mostReady is the most Ready replicas that the revision has had at once since the release.
	mostReady int
	// losses are the times at which, after an undo, a Ready pod was evicted or went with its node.
	losses []time.Time
}

// revisionHistory is what has happened to one ReplicaSet since the last pause.
type revisionHistory struct {
	// sizes are those that the ReplicaSet has asked for, in order.
	sizes []int
	// undone is its last surge that was undone. Its readyBefore falls with each pod that is lost for another cause.
	undone *release
}

// surgeCounts counts released pods. Probes are among those started.
type surgeCounts struct{ started, finished, undone, probes int }

func isReleased(pod *corev1.Pod) bool {
	return pod != nil && pod.Labels[v1alpha1.ReleasedLabel] != ""
}

func isServing(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && podutils.IsPodReady(pod)
}

// revision returns the history of a ReplicaSet, by the generateName of its pods.
func (j *judge) revision(prefix string) *revisionHistory {
	if j.revisions[prefix] == nil {
		j.revisions[prefix] = &revisionHistory{}
	}
	return j.revisions[prefix]
}

func (j *judge) replicaSetChanged(name string, size int) {
	if r := j.revision(name + "-"); len(r.sizes) == 0 || r.sizes[len(r.sizes)-1] != size {
		r.sizes = append(r.sizes, size)
	}
}

func (j *judge) deploymentChanged(d *appsv1.Deployment) {
	history, maxSurge := j.app(d.Name), intstr.FromInt(0)
	if update := d.Spec.Strategy.RollingUpdate; update != nil {
		maxSurge = *update.MaxSurge
	}
	history.sizes.set(int(*d.Spec.Replicas))
	history.maxSurges.set(maxSurge)
	history.shared, history.restartedAt = d.Spec.Template.Labels[sharedLabel], d.Spec.Template.Annotations[restartedAt]
	history.progressDeadline = time.Duration(*d.Spec.ProgressDeadlineSeconds) * time.Second
}

// ready counts the Ready pods of a revision: its replicas, and those that are released.
func (j *judge) ready(revision string) (replicas, released int) {
	for _, pod := range j.pods {
		switch {
		case pod.GenerateName != revision || !isServing(pod):
		case isReleased(pod):
			released++
		default:
			replicas++
		}
	}
	return replicas, released
}

// readyToKeep returns the Ready count that a move must keep. A scale-in or a rollout lowers it. Caches only move forward,
// so the sizes that count are those since the ReplicaSet first had the one that the descheduler saw.
func (j *judge) readyToKeep(r *release) int {
	sizes, keep := j.revision(r.revision).sizes, r.readyBefore
	for _, size := range sizes[max(slices.Index(sizes, r.size), 0):] {
		keep = min(keep, size)
	}
	return keep
}

// followSurges takes a write to a pod that j.pods already shows. The pod is nil if it is gone.
func (j *judge) followSurges(name string, before, pod *corev1.Pod) {
	if before == nil {
		return
	}
	switch r := j.releases[name]; {
	case isReleased(pod) && !isReleased(before) && pod.DeletionTimestamp == nil:
		j.podReleased(pod)
	case r == nil:
	case pod == nil || pod.DeletionTimestamp != nil:
		j.endRelease(name)
	case !isReleased(pod):
		j.endRelease(name)
		j.podRestored(pod, r)
	}
	if isServing(before) && !isServing(pod) {
		j.checkScaleIn(before)
	}
	for _, r := range j.releases {
		if r.revision == before.GenerateName {
			replicas, _ := j.ready(r.revision)
			r.mostReady = max(r.mostReady, replicas)
		}
	}
}

func (j *judge) podReleased(pod *corev1.Pod) {
	var annotation struct {
		Replicas int    `json:"replicas"`
		Probe    string `json:"probe"`
	}
	if err := json.Unmarshal([]byte(pod.Annotations[v1alpha1.ReleaseAnnotation]), &annotation); err != nil {
		j.find("pod %s was released with a damaged annotation: %v", pod.Name, err)
	}
	app := pod.Labels["app"]
	history := j.app(app)
	replicas, released := j.ready(pod.GenerateName)
	r := &release{app: app, revision: pod.GenerateName, deadline: j.now().Add(history.progressDeadline), size: annotation.Replicas, readyBefore: replicas + released}
	j.moved = time.Now()
	j.surges.started++
	j.unexcusedMoves[pod.GenerateName]++
	if annotation.Probe != "" {
		j.surges.probes++
		r.deadline = r.deadline.Add(probeTimeout)
	}
	atOnce := 1
	for _, other := range j.releases {
		if other.app == app {
			atOnce++
		}
		if other.revision == r.revision {
			r.readyBefore = min(r.readyBefore, other.readyBefore) // The other's replacement may be Ready already.
		}
	}
	j.releases[pod.Name] = r
	if allowed := history.largestSurge(); atOnce > allowed {
		j.find("with pod %s, %s has %d released pods, and its maxSurge allows %d", pod.Name, app, atOnce, allowed)
	}
	j.checkCause(pod, history, "released")
	j.checkMovesInFlight(pod)
}

// largestSurge returns the most extra pods that the Deployment has allowed since the last pause.
func (h *appHistory) largestSurge() (pods int) {
	for maxSurge := range h.maxSurges.seen {
		for size := range h.sizes.seen {
			allowed, _ := intstr.GetScaledValueFromIntOrPercent(&maxSurge, size, true) // The API server has checked the value.
			pods = max(pods, allowed)
		}
	}
	return pods
}

func (j *judge) podRestored(pod *corev1.Pod, r *release) {
	history, revision := j.app(r.app), j.revisionOf(pod)
	j.moved, history.most = time.Now(), max(history.most, len(revision))
	j.surges.undone++
	// The descheduler's deadline is in whole seconds, and starts before a request that may be delayed.
	if j.now().After(r.deadline.Add(-3 * time.Second)) {
		history.excusedFailures++ // An outage can outlast a slow app's deadline.
	}
	for _, other := range revision {
		if other.Spec.NodeName == "" {
			j.restoredSince[other.Name] = j.restoredSince[other.Name].Union(sets.New(pod.Name))
		}
	}
	replicas, released := j.ready(r.revision)
	r.readyBefore = min(r.readyBefore, replicas+released)
	j.revision(r.revision).undone = r
}

func (j *judge) endRelease(name string) {
	if err := j.overdue(name); err != nil {
		j.find("%w", err)
	}
	delete(j.releases, name)
}

// checkReadyCount judges the eviction of a pod for the Ready pods that it leaves.
func (j *judge) checkReadyCount(pod *corev1.Pod, history *appHistory) {
	switch r := j.releases[pod.Name]; {
	case !podutils.IsPodReady(pod):
	case r != nil:
		// The descheduler may have seen any state since the release, and need not know of a pod that was lost after that.
		if keep := j.readyToKeep(r); r.mostReady < keep {
			j.find("released pod %s was evicted before its replacement was Ready: its ReplicaSet needs %d Ready pods, and has had at most %d since the release", pod.Name, keep, r.mostReady)
		}
	case history.maxSurges.seen.Len() > 0 && !history.maxSurges.seen.Has(intstr.FromInt(0)):
		j.find("pod %s was evicted while Ready and not released, though its Deployment allows a surge; it has been Ready since %s", pod.Name, readySince(pod))
	}
}

func readySince(pod *corev1.Pod) string {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	return pod.Status.Conditions[i].LastTransitionTime.Format(time.TimeOnly)
}

// checkScaleIn judges the loss of a Ready pod. After an undo a ReplicaSet has a pod too many, and must drop one that it can spare.
func (j *judge) checkScaleIn(pod *corev1.Pod) {
	r := j.revision(pod.GenerateName).undone
	if r == nil {
		return
	}
	// Evictions have their own rule, and the pods of lost nodes are deleted by the soak.
	if evictionOf(pod) != nil || j.zones[pod.Spec.NodeName].seen.Has(-1) {
		r.readyBefore--
		r.losses = append(r.losses, j.now())
		return
	}
	replicas, released := j.ready(r.revision)
	// The ReplicaSet may have chosen this pod before it saw the latest losses.
	asSeen := *r
	for _, lost := range r.losses {
		if j.now().Sub(lost) < stillness {
			replicas++
			asSeen.readyBefore++
		}
	}
	if keep := j.readyToKeep(&asSeen); replicas+released < keep {
		j.find("Ready pod %s was removed after an undo, which leaves %d Ready pods of %d", pod.Name, replicas+released, keep)
	}
}

// overdue fails for a released pod that is past its deadline by more than the faults explain.
func (j *judge) overdue(name string) error {
	deadline, now := j.releases[name].deadline, j.now()
	if j.inFault || now.Before(deadline.Add(undoWithin)) || now.Before(j.faultEnded.Add(faultLasts+undoWithin)) {
		return nil
	}
	return fmt.Errorf("pod %s stays released %s after its deadline", name, now.Sub(deadline).Round(time.Second))
}

// during runs a fault, which excuses a late undo.
func (j *judge) during(fault func() error) error {
	j.mu.Lock()
	j.inFault = true
	j.mu.Unlock()
	err := fault()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.inFault, j.faultEnded = false, j.now()
	return err
}

// stillReleased fails for any released pod that is not terminating.
func (j *judge) stillReleased() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(j.releases)) {
		errs = append(errs, fmt.Errorf("pod %s stays released", name))
	}
	return errors.Join(errs...)
}
