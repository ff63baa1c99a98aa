package fairqueue

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// ordered has each pod once, in the order of [batch.ComparePods].
type ordered []*corev1.Pod

func (o ordered) with(pod *corev1.Pod) ordered {
	if i, found := slices.BinarySearchFunc(o, pod, batch.ComparePods); !found {
		return slices.Insert(o, i, pod)
	}
	return o
}

func (o ordered) without(pod *corev1.Pod) ordered {
	switch i, found := slices.BinarySearchFunc(o, pod, batch.ComparePods); {
	case found && i == 0:
		return o[1:]
	case found:
		return slices.Delete(o, i, i+1)
	}
	return o
}

// line has those of a group's pods that wait for us.
type line struct {
	key batch.Key
	// ready are those that might find a node, in the order in which they go.
	ready ordered
	// behind are misfits for which no room has opened. The first of them has waited since heldBack.
	behind   ordered
	heldBack time.Time
	// refused are those that the queue does not allow, as of these versions of the queue and the group.
	refused        map[types.UID]*corev1.Pod
	eased, version int
	// told is the refusal that each pod last had in its condition. It needs no turn to hear the same again.
	told   map[types.UID]string
	opened time.Time
	// bounces counts the turns that have ended in an error, the last of them at bounced. fresh tells that the last turn is not counted yet.
	bounces int
	bounced time.Time
	fresh   bool
}

func newLine(key batch.Key, now time.Time) *line {
	return &line{key: key, refused: map[types.UID]*corev1.Pod{}, told: map[types.UID]string{}, opened: now}
}

func (l *line) add(pod *corev1.Pod) {
	delete(l.refused, pod.UID)
	l.ready, l.behind = l.ready.with(pod), l.behind.without(pod)
}

func (l *line) putBehind(pod *corev1.Pod, now time.Time) {
	l.remove(pod)
	if len(l.behind) == 0 {
		l.heldBack = now
	}
	l.behind = l.behind.with(pod)
}

func (l *line) remove(pod *corev1.Pod) {
	delete(l.refused, pod.UID)
	l.ready, l.behind = l.ready.without(pod), l.behind.without(pod)
}

func (l *line) forget(pod *corev1.Pod) {
	l.remove(pod)
	delete(l.told, pod.UID)
}

func (l *line) refuse(pod *corev1.Pod, refusal string) {
	l.remove(pod)
	l.refused[pod.UID], l.told[pod.UID] = pod, refusal
}

// bounceMemory is how long a line's errors count against it.
const bounceMemory = 30 * time.Second

// bounce is for a pod that is back in line at once, as after an error. Activate spares it the scheduler's
// back-off, so without one of our own, a group that stands first and always fails would have every turn.
func (l *line) bounce(now time.Time) {
	if !l.fresh {
		return
	}
	if now.Sub(l.bounced) > bounceMemory {
		l.bounces = 0
	}
	l.bounces, l.bounced, l.fresh = l.bounces+1, now, false
}

// restsUntil allows a few errors for free.
func (l *line) restsUntil() time.Time {
	if l.bounces <= 3 {
		return time.Time{}
	}
	return l.bounced.Add(10 * time.Millisecond << min(l.bounces, 10))
}
