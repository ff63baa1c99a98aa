// The scheduler is kube-scheduler with our plugins and those of scheduler-plugins.
package main

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register"
	_ "k8s.io/component-base/metrics/prometheus/clientgo"
	_ "k8s.io/component-base/metrics/prometheus/version"
	"k8s.io/component-base/term"
	"k8s.io/component-base/version/verflag"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"

	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/app/version"
	schedulerconfig "github.com/super-scheduling/super-scheduling/internal/scheduler/config"
	"github.com/super-scheduling/super-scheduling/internal/schedulerplugins/factories"
	"github.com/super-scheduling/super-scheduling/internal/simulator/registry"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

func main() {
	opts := options.NewOptions()
	cmd := &cobra.Command{
		Use: "scheduler",
		Long: "kube-scheduler with super-scheduling's plugins and those of scheduler-plugins.\n" +
			"Without --config it runs one profile, super-scheduler: Kubernetes' default plugins and TopologyScheduling.",
		Args: func(cmd *cobra.Command, args []string) error {
			// kube-scheduler lets empty arguments pass, which templates leave behind.
			return cobra.NoArgs(cmd, slices.DeleteFunc(args, func(arg string) bool { return arg == "" }))
		},
		PersistentPreRunE: func(*cobra.Command, []string) error { return opts.ComponentGlobalsRegistry.Set() },
		RunE: func(cmd *cobra.Command, _ []string) error {
			if version.PrintIfRequested(cmd) {
				return nil
			}
			if err := logsapi.ValidateAndApply(opts.Logs, featureGates(opts)); err != nil {
				return err
			}
			config, err := schedulerconfig.Load(opts.ConfigFile)
			if err != nil {
				return err
			}
			if err := prepare(cmd, config); err != nil {
				return err
			}
			cliflag.PrintFlags(cmd.Flags())
			plugins := registry.ForScheduler(config.Profiles...)
			if err := plugins.Merge(factories.Registry()); err != nil {
				return err
			}
			return run(opts, plugins)
		},
	}
	global := opts.Flags.FlagSet("global")
	verflag.AddFlags(global)
	globalflag.AddGlobalFlags(global, cmd.Name(), logs.SkipLoggingConfigurationFlags())
	for _, section := range opts.Flags.FlagSets {
		cmd.Flags().AddFlagSet(section)
	}
	width, _, _ := term.TerminalSize(os.Stdout) // It is 0 outside a terminal.
	cliflag.SetUsageAndHelpFunc(cmd, *opts.Flags, width)
	command.Main(cmd)
}

// prepare checks the configuration, and hands it to kube-scheduler.
func prepare(cmd *cobra.Command, config *schedulerconfig.Configuration) error {
	flag := func(name string) string { return cmd.Flags().Lookup(name).Value.String() }
	if err := config.ApplyFlags(cmd.Flags()); err != nil {
		return err
	}
	for _, warning := range config.Warnings() {
		klog.Warning(warning)
	}
	connection, err := command.Connection(flag("master"), config.ClientConnection.Kubeconfig)
	if err != nil {
		return err
	}
	if err := preflight.CheckLeader(cmd.Context(), connection, config.LeaderElection, config.Permissions()...); err != nil {
		// The plugin checks this itself, but only once the rest is in order. Say everything at once.
		if !errors.Is(err, preflight.ErrUnreachable) {
			err = errors.Join(preflight.Check(cmd.Context(), connection, preflight.Watching(placementcache.CustomResources...)...), err)
		}
		return err
	}
	// Callers of /metrics are checked against the cluster that we schedule for.
	for _, name := range []string{"authentication-kubeconfig", "authorization-kubeconfig"} {
		if err := cmd.Flags().Set(name, cmp.Or(flag(name), config.ClientConnection.Kubeconfig)); err != nil {
			return err
		}
	}
	return config.HandOver(cmd.Flags())
}
