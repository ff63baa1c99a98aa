package gang

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// Less sorts by priority and then by time, as PrioritySort does. A gang's members take the
// time of its PodGroup, so that they come together, and in the order of its plan.
func (pl *Gang) Less(a, b fwk.QueuedPodInfo) bool {
	podA, podB := a.GetPodInfo().GetPod(), b.GetPodInfo().GetPod()
	if priorityA, priorityB := corehelpers.PodPriority(podA), corehelpers.PodPriority(podB); priorityA != priorityB {
		return priorityA > priorityB
	}
	keyA, timeA := pl.arrival(a)
	keyB, timeB := pl.arrival(b)
	if order := cmp.Or(timeA.Compare(timeB), keyA.Compare(keyB)); order != 0 {
		return order < 0
	}
	return batch.ComparePods(podA, podB) < 0
}

func (pl *Gang) arrival(info fwk.QueuedPodInfo) (batch.Key, time.Time) {
	if key, member := batch.KeyOf(info.GetPodInfo().GetPod()); member {
		pl.roster.Lock()
		defer pl.roster.Unlock()
		if g := pl.roster.Group(key); g != nil && g.Spec != nil {
			return key, g.Spec.Object.GetCreationTimestamp().Time
		}
	}
	return batch.Key{}, info.GetTimestamp()
}

// gathering is how long an incomplete gang is given to grow before its pods are told so. Each telling costs two writes.
const gathering = time.Second

// PreEnqueue holds back the members of a gang that is still being created, or that rests until its next plan.
func (pl *Gang) PreEnqueue(_ context.Context, pod *corev1.Pod) *fwk.Status {
	key, member := batch.KeyOf(pod)
	if !member {
		return nil
	}
	pl.roster.Lock()
	defer pl.roster.Unlock()
	p, now := pl.progressOf(key), pl.clock.Now()
	if !p.known.Has(pod.UID) {
		p.known.Insert(pod.UID)
		p.grown = now
		pl.work.Add(job{gang: key})
	}
	g := pl.roster.Group(key)
	if p.verdict.holdsBack(g, pod) && (pl.activating || !pl.retry(key, p.verdict, brokenPause)) { // Another plugin may have seen a change.
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "waiting for the gang's next plan")
	}
	if p.admits(g, pod, now) {
		delete(p.gated, string(pod.UID))
		return nil
	}
	p.gated.add(pod)
	pl.work.Add(job{gang: key})
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "waiting for the rest of the gang")
}

// admits is false for a pod that the roster has not seen: it may not have seen the end of the pod that this one replaces either.
func (p *progress) admits(g *batch.Group, pod *corev1.Pod, now time.Time) bool {
	if g.Member(pod.UID) == nil {
		return false
	}
	return (g.Spec != nil && g.Count(batch.Waiting) >= g.Need()) || now.Sub(p.grown) >= gathering
}

// EventsToRegister has all that the built-in filters depend on, since a plan runs them all.
// Changes to the gang itself come through the roster, and binds through podChanged.
func (pl *Gang) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	events := []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.Pod, ActionType: fwk.UpdatePodLabel | fwk.UpdatePodScaleDown | fwk.UpdatePodGeneratedResourceClaim | fwk.Delete}, QueueingHintFn: pl.hint},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.All}, QueueingHintFn: pl.hint},
	}
	for _, resource := range []fwk.EventResource{
		fwk.PersistentVolume, fwk.PersistentVolumeClaim, fwk.StorageClass, fwk.CSINode, fwk.CSIDriver, fwk.CSIStorageCapacity,
		fwk.VolumeAttachment, fwk.ResourceClaim, fwk.ResourceSlice, fwk.DeviceClass,
	} {
		events = append(events, fwk.ClusterEventWithHint{Event: fwk.ClusterEvent{Resource: resource, ActionType: fwk.All}, QueueingHintFn: pl.hint})
	}
	return events, nil
}

// hint wakes one member for the whole gang.
func (pl *Gang) hint(_ klog.Logger, pod *corev1.Pod, oldObject, newObject any) (fwk.QueueingHint, error) {
	key, _ := batch.KeyOf(pod)
	changed, aboutPod := cmp.Or(newObject, oldObject).(*corev1.Pod)
	pl.roster.Lock()
	defer pl.roster.Unlock()
	g, p := pl.roster.Group(key), pl.progress[key]
	switch {
	case g == nil || p == nil || !g.NeedsPlan():
		return fwk.Queue, nil // It was refused for a claim.
	case p.verdict == nil || !p.verdict.planned:
		return fwk.QueueSkip, nil
	case aboutPod && newObject == nil && g.Member(changed.UID).State() == batch.Waiting:
		return fwk.QueueSkip, nil // One of its own was unreserved.
	}
	pause := p.verdict.pause
	if aboutPod {
		pause = p.verdict.podPause()
	}
	if pl.retry(key, p.verdict, pause) {
		p.verdict.stage, p.verdict.wokenAt = woken, g.Version
		return fwk.Queue, nil
	}
	return fwk.QueueSkip, nil
}

// SignPod lets the scheduler batch the pods of no gang.
func (*Gang) SignPod(_ context.Context, pod *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	if _, member := batch.KeyOf(pod); member {
		return nil, fwk.NewStatus(fwk.Unschedulable, "a gang's pods are not signable")
	}
	return nil, nil
}
