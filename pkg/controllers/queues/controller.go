// Package queues is the controller of PodGroups and Queues. It admits Volcano's groups to their queues, and keeps the status of all true.
package queues

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/utils/clock"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
	"github.com/super-scheduling/super-scheduling/pkg/batch/live"
	"github.com/super-scheduling/super-scheduling/pkg/component"
)

// gathering turns a burst of changes into one write of a status.
const gathering = 500 * time.Millisecond

// Controller is a [component.Loop].
type Controller struct {
	*live.Cluster
	roster *live.Roster
	clock  clock.PassiveClock
	// admissions and queues have the names of queues.
	admissions, queues *component.Workers[string]
	groups             *component.Workers[batch.Key]
	// reported has the reason that each waiting group last had in an event. The roster's lock guards it.
	reported map[batch.Key]string
}

// New adds its informers to the cluster's factory.
func New(cluster *live.Cluster) (*Controller, error) {
	roster, err := live.New(cluster.Factory, cluster.Clients)
	if err != nil {
		return nil, err
	}
	clock := clock.RealClock{}
	c := &Controller{Cluster: cluster, roster: roster, clock: clock, reported: map[batch.Key]string{}}
	c.admissions, c.queues = component.NewWorkers("admission", clock, c.admit), component.NewWorkers("queue", clock, c.syncQueue)
	c.groups = component.NewWorkers("podgroup", clock, c.syncGroup)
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

// Permissions implements [component.Loop]. Those on the other custom resources were tried when the cluster was connected.
func (*Controller) Permissions() []component.Permission {
	return append(component.Watching("pods", "nodes"),
		component.Permission{Verb: "patch", Resource: "podgroups." + string(batch.Volcano)},
		component.Permission{Verb: "update", Resource: "podgroups." + string(batch.Coscheduling) + "/status"},
		component.Permission{Verb: "create", Resource: "queues." + string(batch.Volcano)},
		component.Permission{Verb: "update", Resource: "queues." + string(batch.Volcano) + "/status"},
		component.Permission{Verb: "create", Resource: "events.events.k8s.io"})
}

// Run implements [component.Loop].
func (c *Controller) Run(ctx context.Context) error {
	// Before the roster is whole, every queue would seem to have room.
	if c.Start(ctx); c.roster.WaitForSync(ctx) == nil {
		var running sync.WaitGroup
		for _, run := range []func(context.Context){c.admissions.Run, c.queues.Run, c.groups.Run} {
			running.Go(func() { run(ctx) })
		}
		running.Wait()
	}
	return nil
}

// Healthy implements [component.Loop].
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
