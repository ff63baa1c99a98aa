// The scheduler is kube-scheduler with our plugins.
package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"
	_ "k8s.io/component-base/logs/json/register"
	_ "k8s.io/component-base/metrics/prometheus/clientgo"
	_ "k8s.io/component-base/metrics/prometheus/version"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"

	"github.com/super-scheduling/super-scheduling/pkg/component"
	"github.com/super-scheduling/super-scheduling/pkg/component/command"
	"github.com/super-scheduling/super-scheduling/pkg/fit"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	"github.com/super-scheduling/super-scheduling/pkg/placement/inventory"
	"github.com/super-scheduling/super-scheduling/pkg/schedulerconfig"
	"github.com/super-scheduling/super-scheduling/pkg/version"
)

func main() {
	var plugins []app.Option
	for name, factory := range schedulerconfig.Plugins() {
		plugins = append(plugins, app.WithPlugin(name, factory))
	}
	cmd := app.NewSchedulerCommand(plugins...)
	cmd.Use = "scheduler"
	cmd.Long = "kube-scheduler with super-scheduling's plugins. Without --config it runs one profile, super-scheduler:\n" +
		"Kubernetes' default plugins and TopologyScheduling."
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if version.PrintIfRequested(cmd) {
			return nil
		}
		if err := prepare(cmd); err != nil {
			return err
		}
		return run(cmd, args)
	}
	command.Main(cmd)
}

// prepare loads and checks the configuration, and hands it to kube-scheduler.
func prepare(cmd *cobra.Command) error {
	flag := func(name string) string { return cmd.Flags().Lookup(name).Value.String() }
	config, err := schedulerconfig.Load(flag("config"))
	if err != nil {
		return err
	}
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
	if err := component.Preflight(cmd.Context(), connection, schedulerconfig.Permissions(), config.LeaderElection); err != nil {
		// The plugin checks this itself, but only once the rest is in order. Say everything at once.
		if client, clientErr := versioned.NewForConfig(connection); clientErr == nil {
			err = errors.Join(inventory.CheckPolicyAccess(cmd.Context(), client), err)
		}
		return err
	}
	client, err := kubernetes.NewForConfig(connection)
	if err == nil {
		err = fit.CheckAPIs(cmd.Context(), client)
	}
	if err != nil {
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
