// Package podgroup is the controller of PodGroups and Queues. It admits Volcano's groups to their queues, and keeps the status of all true.
package podgroup

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
	"github.com/super-scheduling/super-scheduling/pkg/controllers"
)

// statusDelay turns a burst of changes into one write of a status.
const statusDelay = 500 * time.Millisecond

// Controller is an [app.Loop].
type Controller struct {
	*batchcache.Cluster
	feed *batchcache.Feed
	// admissions and queues have the names of queues.
	admissions, queues *controllers.Reconciler[string]
	groups, implied    *controllers.Reconciler[batch.Key]
	// mu guards the fields below, and every group and queue that the index returns.
	mu    sync.Mutex
	index *batch.Index
	// reported has the reason that each waiting group last had in an event.
	reported map[batch.Key]string
}

// New adds its informers to the cluster's factory.
func New(cluster *batchcache.Cluster) (*Controller, error) {
	c := &Controller{Cluster: cluster, index: batch.NewIndex(), reported: map[batch.Key]string{}}
	c.admissions, c.queues = controllers.NewReconciler("admission", c.admit), controllers.NewReconciler("queue", c.syncQueue)
	c.groups, c.implied = controllers.NewReconciler("podgroup", c.syncGroup), controllers.NewReconciler("implied-podgroup", c.syncImplied)
	c.index.Changed = func(group batch.Key, queue string) {
		if queue == "" {
			c.groups.AddAfter(group, statusDelay)
			c.checkImplied(group)
			return
		}
		c.admissions.AddAfter(queue, 10*time.Millisecond)
		c.queues.AddAfter(queue, statusDelay)
	}
	c.queues.Add(volcano.DefaultQueue)
	var err error
	c.feed, err = batchcache.NewFeed(cluster.Factory, cluster.Clients, c.withIndex)
	return c, err
}

// withIndex calls a function under the lock. The function must not block, or keep a group or a queue.
func (c *Controller) withIndex(f func(*batch.Index)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f(c.index)
}

// Permissions implements [app.Loop].
func (*Controller) Permissions() []preflight.Permission {
	return append(slices.Concat(batchcache.Permissions(), preflight.Watching("pods", "nodes")),
		preflight.Permission{Verb: "get", Resource: "replicasets.apps"},
		preflight.Permission{Verb: "get", Resource: "statefulsets.apps"},
		preflight.Permission{Verb: "get", Resource: "jobs.batch"},
		preflight.Permission{Verb: "create", Resource: "podgroups." + string(batch.Volcano)},
		preflight.Permission{Verb: "update", Resource: "podgroups." + string(batch.Volcano)},
		preflight.Permission{Verb: "patch", Resource: "podgroups." + string(batch.Volcano)},
		preflight.Permission{Verb: "update", Resource: "podgroups." + string(batch.Coscheduling) + "/status"},
		preflight.Permission{Verb: "create", Resource: "queues." + string(batch.Volcano)},
		preflight.Permission{Verb: "update", Resource: "queues." + string(batch.Volcano) + "/status"},
		preflight.Permission{Verb: "create", Resource: "events.events.k8s.io"})
}

// Run implements [app.Loop].
func (c *Controller) Run(ctx context.Context) error {
	// Until the index has every group, each queue would seem to have free capacity.
	c.Start(ctx)
	if c.feed.WaitForSync(ctx) != nil {
		return nil //nolint:nilerr // The context has ended.
	}
	running, ctx := errgroup.WithContext(ctx)
	for _, run := range []func(context.Context) error{c.admissions.Run, c.queues.Run, c.groups.Run, c.implied.Run} {
		running.Go(func() error { return run(ctx) })
	}
	return running.Wait()
}

// Healthy implements [app.Loop].
func (c *Controller) Healthy() error {
	return errors.Join(c.admissions.Healthy(), c.queues.Healthy(), c.groups.Healthy(), c.implied.Healthy())
}

// admit records its decisions in the index, where the next one sees them. Pods wait until their
// group's status says that it is admitted, so a decision that is lost in a crash has done no harm.
func (c *Controller) admit(ctx context.Context, name string) error {
	c.withIndex(func(index *batch.Index) {
		q := index.Queue(name)
		if q == nil {
			return
		}
		for _, g := range index.Admit(q) {
			klog.FromContext(ctx).V(2).Info("Admitted a PodGroup", "podGroup", klog.KObj(g.Spec.Object), "queue", name)
			c.groups.Add(g.Key)
		}
		for g := range q.Groups() {
			if !g.Admitted() && !g.Ended() && c.reported[g.Key] != q.WhyNotAdmit(g) {
				c.groups.AddAfter(g.Key, statusDelay)
			}
		}
	})
	return nil
}
