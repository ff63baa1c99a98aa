package main

import (
	"context"

	"k8s.io/apiserver/pkg/server"
	basecompatibility "k8s.io/component-base/compatibility"
	"k8s.io/component-base/featuregate"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/super-scheduling/super-scheduling/internal/scheduler/nominations"
	"github.com/super-scheduling/super-scheduling/internal/scheduler/profile"
	"github.com/super-scheduling/super-scheduling/internal/scheduler/spreading"
	batchplugin "github.com/super-scheduling/super-scheduling/pkg/batch/plugin"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

func featureGates(opts *options.Options) featuregate.MutableFeatureGate {
	return opts.ComponentGlobalsRegistry.FeatureGateFor(basecompatibility.DefaultKubeComponent).(featuregate.MutableFeatureGate)
}

// run builds kube-scheduler with our plugins, lets it follow the Scheduler object, and runs it.
// kube-scheduler's own command allows nothing between the first step and the last.
func run(opts *options.Options, registry frameworkruntime.Registry) error {
	ctx, stop := context.WithCancel(server.SetupSignalContext())
	defer stop()
	var plugins []app.Option
	for name, factory := range registry {
		plugins = append(plugins, app.WithPlugin(name, factory))
	}
	config, sched, err := app.Setup(ctx, opts, plugins...)
	if err != nil {
		return err
	}
	featureGates(opts).AddMetrics()
	opts.ComponentGlobalsRegistry.AddMetrics()

	client, err := placementcache.NewClient(config.KubeConfig)
	if err != nil {
		return err
	}
	if err := nominations.ShareWithOtherSchedulers(ctx, sched, config.InformerFactory); err != nil {
		return err
	}
	if err := spreading.Accelerate(ctx, sched.Profiles, config.ComponentConfig.Profiles); err != nil {
		return err
	}
	batchplugin.Streamline(sched.Profiles)
	ctx, err = profile.Attach(ctx, sched, config.ComponentConfig.Profiles, client)
	if err != nil {
		return err
	}
	return app.Run(ctx, config, sched)
}
