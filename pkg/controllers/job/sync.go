package job

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
)

const (
	// burst is how many pods one sync creates or deletes, so that a Command or a failure is heard in between.
	burst = 100
	// echo is how long a write is awaited in the cache before it is taken for lost.
	echo = time.Minute
)

// memory is what one sync of a Job leaves for the next. Losing it costs a few requests that change nothing.
type memory struct {
	uid types.UID
	// written is the version of our last status. A cache older than that would have us undo its decision.
	written string
	// setUp is the generation and version for which the claims and the plugins' objects were made.
	setUp string
	// obstacle is why something could not be made. The next try is at retry, after a pause that grows.
	obstacle string
	retry    time.Time
	pause    time.Duration
	// busy are the pods with a write under way, as this sync began.
	busy sets.Set[string]

	mu sync.Mutex
	// sent has the time of each write to a pod that the cache does not show yet, by its name.
	sent map[string]time.Time
}

// underWay is read before the cache, so a write that it lacks has been heard of there, or was never sent.
func (m *memory) underWay(now time.Time) sets.Set[string] {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.sent, func(_ string, since time.Time) bool { return now.Sub(since) >= echo })
	return sets.KeySet(m.sent)
}

func (m *memory) send(name string, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sent[name] = now
}

func (m *memory) heard(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.sent, name)
}

func (c *Controller) syncJob(ctx context.Context, name cache.ObjectName) error {
	// 1. Gather the facts.
	stored, _ := c.jobs.Jobs(name.Namespace).Get(name.Name)
	m := c.memoryOf(name, stored)
	if stored == nil || stored.DeletionTimestamp != nil {
		return c.dropOrphanedCommands(ctx, name)
	}
	if order, err := resourceversion.CompareResourceVersion(stored.ResourceVersion, m.written); err == nil && order < 0 {
		return nil
	}
	if defect := informer.Defect(stored); defect != nil {
		c.Recorder.Eventf(stored, nil, corev1.EventTypeWarning, "Invalid", "Sync", "%s", batchcache.Note("the Job is left as it is until this is corrected: "+defect.Error()))
		return nil //nolint:nilerr // No retry helps, and an edit brings another sync.
	}
	m.busy = m.underWay(c.clock.Now())
	f := facts{job: withDefaults(stored, c.options.SchedulerName), pods: c.podsOf(stored), obstacle: m.obstacle, now: c.clock.Now()}
	f.group, _ = c.groups.PodGroups(name.Namespace).Get(groupName(stored))
	f.command = c.firstCommand(name)
	if f.command != nil && !aimsAt(f.command, stored) {
		return c.dropOrphanedCommands(ctx, name)
	}

	// 2. Decide, and store the decision.
	d := decide(f)
	if err := c.writeStatus(ctx, stored, d, m); err != nil {
		if informer.IsOutdated(err) {
			return nil
		}
		return err
	}
	f.job.Status = d.status
	if d.recheck > 0 {
		c.work.AddAfter(name, d.recheck)
	}

	// 3. Carry it out.
	if d.expired {
		// With the version, a time to live that has just been raised is not missed. If we have written since, the next sync deletes.
		options := metav1.NewRVDeletionPrecondition(stored.ResourceVersion)
		options.PropagationPolicy = new(metav1.DeletePropagationBackground)
		return informer.IgnoreOutdated(c.Volcano.BatchV1alpha1().Jobs(name.Namespace).Delete(ctx, name.Name, *options))
	}
	err := errors.Join(c.finishCommand(ctx, f.command, stored, d.ignored), c.removePods(ctx, name, d.remove, m))
	// Each write of the status brings another sync, so the work queue's own back-off would not hold.
	if left := m.retry.Sub(f.now); left > 0 && d.wantsGroup {
		c.work.AddAfter(name, left)
		return err
	}
	obstacle := errors.Join(c.syncGroup(ctx, f.job, f.group, d), c.createPods(ctx, name, f.job, d, m))
	if obstacle == nil {
		m.obstacle, m.pause = "", 0
	} else {
		m.obstacle, m.pause = batchcache.Note(obstacle.Error()), min(max(2*m.pause, 200*time.Millisecond), 30*time.Second)
		m.retry = c.clock.Now().Add(m.pause)
	}
	if m.obstacle != f.obstacle {
		c.work.Add(name)
	}
	return errors.Join(err, obstacle)
}

func (c *Controller) writeStatus(ctx context.Context, stored *volcano.Job, d decision, m *memory) error {
	status := d.status
	if equality.Semantic.DeepEqual(stored.Status, status) {
		return nil
	}
	updated := new(*stored)
	updated.Status = status
	written, err := c.Volcano.BatchV1alpha1().Jobs(stored.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	if err != nil {
		return err
	}
	m.written = written.ResourceVersion
	before, state := stored.Status.State, status.State
	switch troubled := state.Reason == "Invalid" || state.Reason == "FailedCreate"; {
	case troubled && state.Message != before.Message:
		c.Recorder.Eventf(written, nil, corev1.EventTypeWarning, state.Reason, "Sync", "%s", batchcache.Note(state.Message))
	case state.Phase != before.Phase && !(life{phase: state.Phase}).active():
		c.Recorder.Eventf(written, nil, corev1.EventTypeNormal, string(state.Phase), "Sync", "%s", batchcache.Note(state.Message))
	case d.restarted != "":
		c.Recorder.Eventf(written, nil, corev1.EventTypeNormal, "RestartingTask", "Sync", "%s", batchcache.Note(d.restarted))
	}
	return nil
}

func (c *Controller) createPods(ctx context.Context, name cache.ObjectName, job *volcano.Job, d decision, m *memory) error {
	p, _ := pluginsOf(job) // A Job that has pods to create is valid.
	// A Job that has been scaled in needs its list of hosts rewritten too.
	if setUp := fmt.Sprint(job.Generation, "/", job.Status.Version); len(d.create) == 0 && (!d.wantsGroup || len(d.remove) == 0) {
		m.setUp = "" // By the next pod, somebody may have deleted one of the objects.
	} else if m.setUp != setUp {
		if err := c.setUp(ctx, job, p); err != nil {
			return err
		}
		m.setUp = setUp
	}
	return inBursts(c, name, m, d.create, func(at place) string { return podName(job, job.Spec.Tasks[at.task].Name, at.index) }, func(at place) error {
		_, err := ensure(ctx, c.Kube.CoreV1().Pods(job.Namespace), "pod", job, newPod(job, p, at))
		return err
	})
}

func (c *Controller) removePods(ctx context.Context, name cache.ObjectName, pods []*corev1.Pod, m *memory) error {
	return inBursts(c, name, m, pods, (*corev1.Pod).GetName, func(pod *corev1.Pod) error {
		return informer.IgnoreOutdated(c.Kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID))))
	})
}

// inBursts writes the first of some pods that have no write under way. It sends
// one and then ever more together, so that a cause that would fail them all costs few requests.
func inBursts[T any](c *Controller, job cache.ObjectName, m *memory, pods []T, nameOf func(T) string, write func(T) error) error {
	if len(pods) > 0 {
		c.work.AddAfter(job, echo)
	}
	for together, sent := 1, 0; len(pods) > 0; together = min(2*together, 16) {
		if sent >= burst {
			c.work.Add(job)
			return nil
		}
		var writing errgroup.Group
		for goal := sent + together; sent < goal && len(pods) > 0; pods = pods[1:] {
			if pod := pods[0]; !m.busy.Has(nameOf(pod)) {
				m.send(nameOf(pod), c.clock.Now())
				sent++
				writing.Go(func() error {
					err := write(pod)
					if err != nil {
						m.heard(nameOf(pod))
					}
					return err
				})
			}
		}
		if err := writing.Wait(); err != nil {
			return err
		}
	}
	return nil
}
