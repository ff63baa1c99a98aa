package descheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"sigs.k8s.io/descheduler/metrics"
	nodeutil "sigs.k8s.io/descheduler/pkg/descheduler/node"
	"sigs.k8s.io/descheduler/pkg/tracing"
)

const (
	// settleTime is the delay between a change and its pass, so that the rest
	// of a `kubectl apply` has arrived and a burst of changes makes one pass.
	settleTime = 500 * time.Millisecond
	// errorRetry is when a pass that failed is tried again.
	errorRetry = 10 * time.Second
	// passTimeout ends a pass whose requests hang.
	passTimeout = 15 * time.Minute
)

// Run implements [app.Loop].
func (d *Descheduler) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	t := d.options.Tracing
	if err := tracing.NewTracerProvider(ctx, t.CollectorEndpoint, t.TransportCert, t.ServiceName, t.ServiceNamespace, t.SampleRate, t.FallbackToNoOpProviderOnError); err != nil {
		return fmt.Errorf("setting up tracing: %w", err)
	}
	defer func() {
		flush, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		_ = tracing.Shutdown(flush) // It logs its own error.
	}()
	err := d.Start(ctx)
	select {
	case <-ctx.Done():
		return nil // The shutdown has interrupted Start, so its error means nothing.
	default:
	}
	if err != nil {
		return err
	}
	logger, enabled := klog.FromContext(ctx), sets.List(enabledPlugins(d.policy.Profiles...))
	logger.Info("Descheduling", "interval", d.options.Interval, "dryRun", d.options.DryRun, "plugins", enabled)
	if len(enabled) == 0 {
		logger.Error(nil, "The policy enables no plugin, so nothing will be done", "file", d.options.PolicyFile)
	}
	if d.options.Interval == 0 {
		return errors.Join(d.Once(ctx), d.finishSurges(ctx))
	}
	if d.loadArgs != nil {
		d.pollAndLog(ctx)
		go d.watchLoad(ctx)
	}

	interval := d.options.Clock.NewTicker(d.options.Interval)
	defer interval.Stop()
	for full := true; ; {
		if err := d.pass(ctx, full); err != nil && ctx.Err() == nil {
			logger.Error(err, "The pass failed in part")
			d.trigger.requeue(errorRetry)
		}
		changed, due := d.trigger.wait()
		if d.options.DryRun {
			changed, due = nil, nil // A dry run does not change the cluster, so each pass would print the same.
		}
		select {
		case <-ctx.Done():
			return nil
		case <-interval.C():
			full = true
			continue
		case <-changed:
		case <-due:
		}
		full = false
		d.options.Clock.Sleep(settleTime)
	}
}

// Once reads the nodes' load and makes one full pass. Call Start first.
func (d *Descheduler) Once(ctx context.Context) error {
	return errors.Join(d.poll(ctx), d.pass(ctx, true))
}

// finishSurges follows the surges of a single run to their end, and starts no other move.
func (d *Descheduler) finishSurges(ctx context.Context) error {
	if !d.uses(ours...) || d.options.DryRun {
		return nil
	}
	d.env.Finishing = true
	var err error
	for err == nil && ctx.Err() == nil && d.env.FollowsSurge {
		d.options.Clock.Sleep(settleTime)
		err = d.pass(ctx, false)
	}
	return err
}

// Start returns when every cache has synced. The informers run until the context ends. Run calls Start.
func (d *Descheduler) Start(ctx context.Context) error {
	if err := d.setUp(ctx); err != nil {
		return err
	}
	d.factory.Start(ctx.Done())
	d.factory.WaitForCacheSync(ctx.Done())
	err := d.evictor.WaitForEventHandlersSync(ctx)
	if d.env != nil {
		err = errors.Join(err, d.env.Placement.WaitForPolicies(ctx))
	}
	if d.options.Interval == 0 || d.options.DryRun {
		d.members.WaitForFirstAttempt(ctx, time.Minute) // No further pass will run when a member cluster syncs later.
	}
	if err != nil || d.collector == nil {
		return err
	}
	go d.collector.Run(ctx)
	synced := func(context.Context) (bool, error) { return d.collector.HasSynced(), nil }
	if wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, synced) != nil {
		return errors.New("metrics-server gave no node metrics within a minute: check that it runs, or remove it from metricsProviders")
	}
	return nil
}

// pass runs our plugins. A full pass also starts an interval and runs upstream's plugins.
func (d *Descheduler) pass(ctx context.Context, full bool) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	start := d.options.Clock.Now()
	d.passStart.Store(&start)
	defer func() {
		d.simulation, d.controllerDown = nil, nil
		d.passStart.Store(nil)
	}()
	d.trigger.reset()
	if d.env != nil {
		d.cluster.CatchUp()
		d.env.Released.CatchUp()
		d.env.FollowsSurge = false
	}
	if full {
		// The limits on evictions hold per interval, however many passes it has.
		d.evictor.ResetCounters()
		d.evictions.Reset()
		defer func() { metrics.LoopDuration.With(nil).Observe(d.options.Clock.Since(start).Seconds()) }()
	}
	nodes, err := d.factory.Core().V1().Nodes().Lister().List(d.nodeSelector)
	if err != nil {
		return err
	}
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })

	// Our plugins also get the nodes that are not Ready, to evacuate a broken zone.
	err = run(ctx, d.ours, nodes)
	if !full || len(d.upstream) == 0 {
		return err
	}
	ready := slices.DeleteFunc(nodes, func(node *corev1.Node) bool { return !nodeutil.IsReady(node) })
	if len(ready) < 2 {
		klog.FromContext(ctx).Info("Upstream's plugins need two Ready nodes, and do not run", "nodes", len(ready))
		return err
	}
	return errors.Join(err, run(ctx, d.upstream, ready))
}

// run keeps upstream's order: every profile's deschedule plugins, then every profile's balance plugins.
func run(ctx context.Context, profiles []runnableProfile, nodes []*corev1.Node) error {
	var errs []error
	for _, profile := range profiles {
		errs = append(errs, profile.RunDeschedulePlugins(ctx, nodes).Err)
	}
	for _, profile := range profiles {
		errs = append(errs, profile.RunBalancePlugins(ctx, nodes).Err)
	}
	return errors.Join(errs...)
}

// Healthy implements [app.Loop].
func (d *Descheduler) Healthy() error {
	if start := d.passStart.Load(); start != nil && d.options.Clock.Since(*start) > passTimeout+time.Minute {
		return fmt.Errorf("a pass has been stuck since %s", start.Format(time.RFC3339))
	}
	return nil
}
