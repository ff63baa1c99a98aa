package podgroup

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
)

func (c *Controller) syncGroup(ctx context.Context, key batch.Key) error {
	var write func(context.Context) error
	c.withIndex(func(index *batch.Index) { write = c.review(klog.FromContext(ctx), index, key) })
	if write == nil {
		return nil
	}
	return informer.IgnoreOutdated(write(ctx))
}

// review reports why a group waits, and returns the write that its status needs, if any.
func (c *Controller) review(logger klog.Logger, index *batch.Index, key batch.Key) func(context.Context) error {
	g := index.Group(key)
	if g == nil || g.Spec == nil {
		delete(c.reported, key)
		return nil
	}
	w, now := whyWaiting(g, index.QueueOf(g)), metav1.NewTime(time.Now())
	// A group that has no pods yet is most likely about to get them.
	if w.message != "" && w.message != c.reported[key] && (!g.Admitted() || g.Count(batch.Waiting) > 0) {
		logger.V(4).Info("PodGroup waits", "podGroup", klog.KObj(g.Spec.Object), "why", w.message)
		c.Recorder.Eventf(g.Spec.Object.(runtime.Object), nil, corev1.EventTypeWarning, w.reason, w.action(), "%s", batchcache.Note(w.message))
	}
	c.reported[key] = w.message
	switch object := g.Spec.Object.(type) {
	case *volcano.PodGroup:
		if status := volcanoStatus(g, object.Status, w, now); !equality.Semantic.DeepEqual(status, object.Status) {
			return func(ctx context.Context) error { return c.patchStatus(ctx, object, status) }
		}
	case *cosched.PodGroup:
		updated := object.DeepCopy()
		updated.Status = coschedulingStatus(g, object.Status, now)
		if !equality.Semantic.DeepEqual(updated.Status, object.Status) {
			return func(ctx context.Context) error {
				_, err := c.Coscheduling.SchedulingV1alpha1().PodGroups(key.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{})
				return err
			}
		}
	}
	return nil
}

// patchStatus touches nothing else, though Volcano's PodGroup has no status subresource. With the version, a stale write is a conflict.
func (c *Controller) patchStatus(ctx context.Context, object *volcano.PodGroup, status volcano.PodGroupStatus) error {
	encoded, err := json.Marshal(status)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/metadata/resourceVersion", "value": %q}, {"op": "add", "path": "/status", "value": %s}]`,
		object.ResourceVersion, encoded)
	_, err = c.Volcano.SchedulingV1beta1().PodGroups(object.Namespace).Patch(ctx, object.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
	return err
}
