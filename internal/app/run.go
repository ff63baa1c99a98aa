package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
)

// gcPercent is below Go's default. Nearly all of the heap is caches that live long, and the default would let it grow to twice their size.
const gcPercent = 50

// Loop is a component's work.
type Loop interface {
	// Permissions are those that Run needs.
	Permissions() []preflight.Permission
	// Run works until the context ends. It is called once, and only on the leader.
	Run(ctx context.Context) error
	// Healthy fails when Run is stuck. It is also called on replicas that do not lead.
	Healthy() error
}

// Run checks the permissions, serves the endpoints, and runs the loop while this replica leads.
// The process must exit when it returns.
func (o *Options) Run(ctx context.Context, connection *rest.Config, loop Loop) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if err := preflight.CheckLeader(ctx, connection, o.LeaderElection, slices.Concat(loop.Permissions(), o.servingPermissions())...); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	election := leaderelection.NewLeaderHealthzAdaptor(20 * time.Second)
	if err := o.serve(ctx, election, healthz.NamedCheck("loop", func(*http.Request) error { return loop.Healthy() })); err != nil {
		return err
	}
	if !o.LeaderElection.LeaderElect {
		return loop.Run(ctx)
	}
	return o.lead(ctx, connection, election, loop)
}

// lead runs the loop under the lease. It releases the lease only after the loop has ended.
func (o *Options) lead(ctx context.Context, connection *rest.Config, watchdog *leaderelection.HealthzAdaptor, loop Loop) error {
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	settings := o.LeaderElection
	lock, err := resourcelock.NewFromKubeconfig(settings.ResourceLock, settings.ResourceNamespace, settings.ResourceName,
		resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())}, connection, settings.RenewDeadline.Duration)
	if err != nil {
		return fmt.Errorf("leader election: %w", err)
	}
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Name:            o.name,
		Lock:            lock,
		LeaseDuration:   settings.LeaseDuration.Duration,
		RenewDeadline:   settings.RenewDeadline.Duration,
		RetryPeriod:     settings.RetryPeriod.Duration,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { elected <- leading },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("leader election: %w", err)
	}
	watchdog.SetLeaderElection(elector)

	campaign, resign := context.WithCancel(context.WithoutCancel(ctx))
	var campaigning sync.WaitGroup
	campaigning.Go(func() { elector.Run(campaign) })
	defer campaigning.Wait()
	defer resign()

	select {
	case <-ctx.Done():
		return nil
	case leading := <-elected:
		working, stop := context.WithCancel(ctx)
		defer stop()
		context.AfterFunc(leading, stop)
		err := loop.Run(working)
		if leading.Err() != nil {
			return errors.Join(fmt.Errorf("lost the lease %s/%s", settings.ResourceNamespace, settings.ResourceName), err)
		}
		return err
	}
}
