package descheduler

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/overload"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
)

// findLoadArgs returns the arguments of RelieveOverloadedNodes, or nil if no profile enables it.
func (d *Descheduler) findLoadArgs() (*overload.Args, error) {
	var found *overload.Args
	for _, profile := range d.policy.Profiles {
		for _, config := range profile.PluginConfigs {
			if args, ok := config.Args.(*overload.Args); ok && enabledPlugins(profile).Has(overload.Name) {
				if found != nil {
					return nil, fmt.Errorf("profile %s: %s is in an earlier profile too, and the two would fight over the taint: keep one", profile.Name, overload.Name)
				}
				found = args
			}
		}
	}
	instant := func(m loadwatcher.Measure) bool { return m != loadwatcher.Load }
	if found != nil && d.options.Interval == 0 && found.SustainFor.Duration > 0 && slices.ContainsFunc(found.Measures(), instant) {
		if !d.options.DryRun {
			return nil, fmt.Errorf("a single run of %s sees one sample, so nothing lasts for sustainFor: keep it running, or set sustainFor to 0s", overload.Name)
		}
		found.SustainFor.Duration = 0 // The dry run then shows what would happen if the load stayed.
	}
	return found, nil
}

func (d *Descheduler) loadPermissions() (reads, writes []preflight.Permission) {
	configMap := func(verb string) preflight.Permission {
		return preflight.Permission{Verb: verb, Resource: "configmaps", Namespace: d.options.Namespace, Name: overload.ConfigMapName}
	}
	reads = []preflight.Permission{configMap("get"), {Verb: "list", Resource: "pods.metrics.k8s.io"}}
	switch d.loadArgs.Source {
	case overload.Agent:
		reads = append(reads, preflight.Permission{Verb: "list", Resource: "leases.coordination.k8s.io", Namespace: d.options.Namespace})
	case overload.MetricsServer:
		reads = append(reads, preflight.Permission{Verb: "list", Resource: "nodes.metrics.k8s.io"})
	}
	return reads, []preflight.Permission{configMap("update"), {Verb: "get", Resource: "nodes"}, {Verb: "patch", Resource: "nodes"}}
}

func (d *Descheduler) setUpLoad(ctx context.Context) error {
	args := d.loadArgs
	if args == nil {
		d.removeLeftTaints(ctx)
		return nil
	}
	metrics, err := metricsclient.NewForConfig(d.connection)
	if err != nil {
		return err
	}
	metricsServer := loadwatcher.MetricsServer{Client: metrics}
	watcher := &loadwatcher.Watcher{Tracker: loadwatcher.NewTracker(&args.Rules), Usage: metricsServer.Pods, Timeout: args.Timeout.Duration, Clock: d.options.Clock}
	watcher.Tracker.AwaitsSamples = d.options.Interval != 0
	switch args.Source {
	case overload.Agent:
		watcher.Source = loadwatcher.Agents{Leases: d.kube.CoordinationV1().Leases(d.options.Namespace)}
	case overload.MetricsServer:
		watcher.Source = metricsServer
	case overload.Prometheus:
		watcher.Source, err = loadwatcher.NewPrometheus(*args.Prometheus, args.Signals(), d.options.Clock)
		if err != nil {
			return fmt.Errorf("descheduler policy %s: the arguments of %s: %w", d.options.PolicyFile, overload.Name, err)
		}
	}
	store, err := overload.OpenConfigMapStore(ctx, d.kube.CoreV1(), d.options.Namespace, d.options.DryRun)
	d.plugins.Load = overload.Environment{Environment: d.env, Watcher: watcher, Store: store}
	return err
}

// removeLeftTaints removes the taints of an earlier run in which the plugin was on. It only logs a failure.
func (d *Descheduler) removeLeftTaints(ctx context.Context) {
	if d.options.DryRun {
		return
	}
	logger := klog.FromContext(ctx)
	switch cleared, err := loadwatcher.UntaintAll(ctx, d.kube); {
	case apierrors.IsForbidden(err):
		logger.Info("Nodes have the load taint, which this account may not remove. Unless another descheduler watches load, run `descheduler untaint`")
	case err != nil:
		logger.Error(err, "Could not remove the load taint; run `descheduler untaint`")
	case len(cleared) > 0:
		logger.Info("Removed the load taint, because its plugin is off", "plugin", overload.Name, "nodes", len(cleared))
	}
}

// watchLoad polls in its own goroutine, so that a slow source delays no other move.
func (d *Descheduler) watchLoad(ctx context.Context) {
	ticker := d.options.Clock.NewTicker(d.loadArgs.PollInterval.Duration)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C():
		}
		d.pollAndLog(ctx)
		d.trigger.fire()
	}
}

func (d *Descheduler) pollAndLog(ctx context.Context) {
	if err := d.poll(ctx); err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Could not read the nodes' load")
	}
}

func (d *Descheduler) poll(ctx context.Context) error {
	if d.loadArgs == nil {
		return nil
	}
	nodes, err := d.factory.Core().V1().Nodes().Lister().List(d.nodeSelector)
	if err != nil {
		return err
	}
	return d.plugins.Load.Watcher.Poll(ctx, nodes)
}
