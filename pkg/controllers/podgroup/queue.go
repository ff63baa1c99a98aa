package podgroup

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

func (c *Controller) syncQueue(ctx context.Context, name string) error {
	var stored, updated *volcano.Queue
	c.withIndex(func(index *batch.Index) {
		if q := index.Queue(name); q != nil && q.Object != nil {
			stored, updated = q.Object, q.Object.DeepCopy()
			updated.Status = queueStatus(q)
		}
	})

	api := c.Volcano.SchedulingV1beta1().Queues()
	var err error
	switch {
	case stored == nil && name == volcano.DefaultQueue:
		_, err = api.Create(ctx, &volcano.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: volcano.QueueSpec{Weight: 1}}, metav1.CreateOptions{})
	case stored != nil && !equality.Semantic.DeepEqual(stored.Status, updated.Status):
		_, err = api.UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	}
	return informer.IgnoreOutdated(err)
}

// queueStatus keeps the queue open or closed, as its status says. It is Closing until its admitted groups have ended.
func queueStatus(q *batch.Queue) volcano.QueueStatus {
	status := volcano.QueueStatus{State: volcano.QueueStateOpen, Allocated: q.Allocated.List()}
	counts := map[volcano.PodGroupPhase]*int32{
		volcano.PodGroupPending: &status.Pending, volcano.PodGroupInqueue: &status.Inqueue, volcano.PodGroupRunning: &status.Running,
		volcano.PodGroupUnknown: &status.Unknown, volcano.PodGroupCompleted: &status.Completed,
	}
	for g := range q.Groups() {
		*counts[volcanoPhase(g)]++
	}
	if state := q.Object.Status.State; state == volcano.QueueStateClosing || state == volcano.QueueStateClosed {
		status.State = volcano.QueueStateClosed
		if status.Inqueue+status.Running+status.Unknown > 0 {
			status.State = volcano.QueueStateClosing
		}
	}
	return status
}
