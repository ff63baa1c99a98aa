package job

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
)

// syncState is kept in memory between the syncs of a Job. Losing it costs a few requests that change nothing.
type syncState struct {
	uid types.UID
	// statusVersion is the resource version of our last status write. Deciding from an older cached Job would undo that write.
	statusVersion string
	// setUpFor is the Job's generation and status.version for which the PVCs and the plugins' objects were created.
	setUpFor string
	// createError is why the last attempt to create an object failed. The next attempt is at retryAt, with exponential back-off.
	createError string
	retryAt     time.Time
	backoff     time.Duration
	// inFlight is a snapshot of expectations, taken when the current sync began.
	inFlight     sets.Set[any]
	expectations cache.Store
}

func (c *Controller) syncJob(ctx context.Context, name cache.ObjectName) error {
	// 1. Read the inputs from the caches.
	stored, _ := c.jobs.Jobs(name.Namespace).Get(name.Name)
	state := c.stateOf(name, stored)
	if stored == nil || stored.DeletionTimestamp != nil {
		return c.dropOrphanedCommands(ctx, name)
	}
	if order, err := resourceversion.CompareResourceVersion(stored.ResourceVersion, state.statusVersion); err == nil && order < 0 {
		return nil
	}
	if defect := informer.Defect(stored); defect != nil {
		c.Recorder.Eventf(stored, nil, corev1.EventTypeWarning, "Invalid", "Sync", "%s", batchcache.Note("the Job is left as it is until this is corrected: "+defect.Error()))
		return nil //nolint:nilerr // No retry helps, and an edit brings another sync.
	}
	// This comes before the pods are read, so that the cache shows every write that is not in flight.
	state.inFlight = sets.New(state.expectations.List()...)
	in := inputs{job: withDefaults(stored, c.options.SchedulerName), pods: c.podsOf(stored), createError: state.createError, now: time.Now()}
	in.group, _ = c.groups.PodGroups(name.Namespace).Get(groupName(stored))
	in.classes, _ = c.classes.List(labels.Everything()) // A lister cannot fail.
	in.command = c.firstCommand(name)
	if in.command != nil && !matchesUID(in.command, stored) {
		return c.dropOrphanedCommands(ctx, name)
	}

	// 2. Decide, and store the decision.
	d := decide(in)
	klog.FromContext(ctx).V(4).Info("Decided on a Job", "job", klog.KObj(stored), "phase", d.status.State.Phase, "reason", d.status.State.Reason,
		"message", d.status.State.Message, "podsToCreate", len(d.create), "podsToDelete", len(d.remove), "podGroup", d.group, "requeueAfter", d.requeueAfter)
	if err := c.writeStatus(ctx, stored, d, state); err != nil {
		return informer.IgnoreOutdated(err)
	}
	in.job.Status = d.status
	if d.requeueAfter > 0 {
		c.queue.AddAfter(name, d.requeueAfter)
	}

	// 3. Carry it out.
	if d.expired {
		// The precondition protects a Job whose TTL has just been raised. If this sync wrote the status, the next one deletes.
		klog.FromContext(ctx).V(2).Info("Deleting a Job whose ttlSecondsAfterFinished has passed", "job", klog.KObj(stored))
		options := metav1.NewRVDeletionPrecondition(stored.ResourceVersion)
		options.PropagationPolicy = new(metav1.DeletePropagationBackground)
		return informer.IgnoreOutdated(c.Volcano.BatchV1alpha1().Jobs(name.Namespace).Delete(ctx, name.Name, *options))
	}
	err := errors.Join(c.deleteCommand(ctx, in.command, stored, d.ignored), c.deletePods(ctx, name, d.remove, state))
	// Each status write starts another sync at once, so the work queue's own back-off would have no effect.
	if left := state.retryAt.Sub(in.now); left > 0 && d.group == ensureGroup {
		c.queue.AddAfter(name, left)
		return err
	}
	createError := errors.Join(c.syncGroup(ctx, in.job, in.group, d), c.createPods(ctx, name, in.job, d, state))
	if createError == nil {
		state.createError, state.backoff = "", 0
	} else {
		state.createError, state.backoff = batchcache.Note(createError.Error()), min(max(2*state.backoff, 200*time.Millisecond), 30*time.Second)
		state.retryAt = time.Now().Add(state.backoff)
	}
	if state.createError != in.createError {
		c.queue.Add(name)
	}
	return errors.Join(err, createError)
}

func (c *Controller) writeStatus(ctx context.Context, stored *volcano.Job, d decision, state *syncState) error {
	if equality.Semantic.DeepEqual(stored.Status, d.status) {
		return nil
	}
	updated := new(*stored)
	updated.Status = d.status
	written, err := c.Volcano.BatchV1alpha1().Jobs(stored.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	if err != nil {
		return err
	}
	state.statusVersion = written.ResourceVersion
	before, after := stored.Status.State, d.status.State
	if after.Phase != before.Phase || d.restarted != "" {
		klog.FromContext(ctx).V(2).Info("Job changed phase or restarted a task or a pod", "job", klog.KObj(stored), "from", before.Phase, "to", after.Phase,
			"reason", after.Reason, "message", cmp.Or(d.restarted, after.Message), "retryCount", d.status.RetryCount)
	}
	switch isWarning := after.Reason == "Invalid" || after.Reason == "FailedCreate"; {
	case isWarning && after.Message != before.Message:
		c.Recorder.Eventf(written, nil, corev1.EventTypeWarning, after.Reason, "Sync", "%s", batchcache.Note(after.Message))
	case after.Phase != before.Phase && !(lifecycle{phase: after.Phase}).active():
		c.Recorder.Eventf(written, nil, corev1.EventTypeNormal, string(after.Phase), "Sync", "%s", batchcache.Note(after.Message))
	case d.restarted != "":
		c.Recorder.Eventf(written, nil, corev1.EventTypeNormal, d.restartReason, "Sync", "%s", batchcache.Note(d.restarted))
	}
	return nil
}
