// Package podgroup is the controller of PodGroups and Queues. It admits Volcano's groups to their queues, and keeps the status of all true.
package podgroup

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/utils/clock"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
	"github.com/super-scheduling/super-scheduling/pkg/controllers"
)

// gathering turns a burst of changes into one write of a status.
const gathering = 500 * time.Millisecond

// Controller is a [app.Loop].
type Controller struct {
	*batchcache.Cluster
	roster *batchcache.Roster
	clock  clock.PassiveClock
	// admissions and queues have the names of queues.
	admissions, queues *controllers.Reconciler[string]
	groups             *controllers.Reconciler[batch.Key]
	// reported has the reason that each waiting group last had in an event. The roster's lock guards it.
	reported map[batch.Key]string
}

// New adds its informers to the cluster's factory.
func New(cluster *batchcache.Cluster) (*Controller, error) {
	roster, err := batchcache.New(cluster.Factory, cluster.Clients)
	if err != nil {
		return nil, err
	}
	clock := clock.RealClock{}
	c := &Controller{Cluster: cluster, roster: roster, clock: clock, reported: map[batch.Key]string{}}
	c.admissions, c.queues = controllers.NewReconciler("admission", c.admit), controllers.NewReconciler("queue", c.syncQueue)
	c.groups = controllers.NewReconciler("podgroup", c.syncGroup)
	roster.OnChange(func(group batch.Key, queue string) {
		if queue == "" {
			c.groups.AddAfter(group, gathering)
			return
		}
		c.admissions.AddAfter(queue, 10*time.Millisecond)
		c.queues.AddAfter(queue, gathering)
	})
	c.queues.Add(volcano.DefaultQueue)
	return c, nil
}

// Permissions implements [app.Loop].
func (*Controller) Permissions() []preflight.Permission {
	return append(slices.Concat(batchcache.Permissions(), preflight.Watching("pods", "nodes")),
		preflight.Permission{Verb: "patch", Resource: "podgroups." + string(batch.Volcano)},
		preflight.Permission{Verb: "update", Resource: "podgroups." + string(batch.Coscheduling) + "/status"},
		preflight.Permission{Verb: "create", Resource: "queues." + string(batch.Volcano)},
		preflight.Permission{Verb: "update", Resource: "queues." + string(batch.Volcano) + "/status"},
		preflight.Permission{Verb: "create", Resource: "events.events.k8s.io"})
}

// Run implements [app.Loop].
func (c *Controller) Run(ctx context.Context) error {
	// Until the cache has every group, each queue would seem to have free capacity.
	c.Start(ctx)
	if c.roster.WaitForSync(ctx) != nil {
		return nil //nolint:nilerr // The context has ended.
	}
	running, ctx := errgroup.WithContext(ctx)
	for _, run := range []func(context.Context) error{c.admissions.Run, c.queues.Run, c.groups.Run} {
		running.Go(func() error { return run(ctx) })
	}
	return running.Wait()
}

// Healthy implements [app.Loop].
func (c *Controller) Healthy() error {
	return errors.Join(c.admissions.Healthy(), c.queues.Healthy(), c.groups.Healthy())
}

// admit decides in the roster, where the next decision sees it. Pods wait until the group's status says so, so a decision that is lost did no harm.
func (c *Controller) admit(_ context.Context, name string) error {
	c.roster.Lock()
	defer c.roster.Unlock()
	q := c.roster.Queue(name)
	if q == nil {
		return nil
	}
	for _, g := range c.roster.Admit(q) {
		c.groups.Add(g.Key)
	}
	for g := range q.Groups() {
		if !g.Admitted() && !g.Ended() && c.reported[g.Key] != q.WhyNotAdmit(g) {
			c.groups.AddAfter(g.Key, gathering)
		}
	}
	return nil
}
