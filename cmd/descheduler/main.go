// The descheduler evicts pods that should be elsewhere, with upstream descheduler's plugins and ours.
package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/internal/app/version"
	"github.com/super-scheduling/super-scheduling/internal/podcache"
	"github.com/super-scheduling/super-scheduling/internal/surge"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/policyfile"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
)

func main() {
	options := descheduler.NewOptions()
	cmd := &cobra.Command{
		Use:  "descheduler",
		Long: "Moves pods to where their TopologySchedulingPolicy wants them, relieves nodes under load, replaces pods that block a drain, and runs the plugins of kubernetes-sigs/descheduler.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if version.PrintIfRequested(cmd) {
				return nil
			}
			d, err := descheduler.New(options, cmd.OutOrStdout())
			if err != nil {
				return err
			}
			ctx := server.SetupSignalContext()
			connection, err := options.Connect(ctx)
			if err != nil {
				return err
			}
			if err := d.Connect(ctx, connection); err != nil {
				return err
			}
			return options.Run(ctx, connection, d)
		},
	}
	options.AddFlags(cmd.Flags())
	cmd.AddCommand(&cobra.Command{
		Use:   "convert FILE",
		Short: "Check a policy file, and print it as descheduler/v1alpha2",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			converted, err := policyfile.Convert(args[0], plugins.Registry())
			if err == nil {
				_, err = cmd.OutOrStdout().Write(converted)
			}
			return err
		},
	})
	cmd.AddCommand(command.Cleanup("restore", "Give every released pod back to its ReplicaSet, after an uninstall", restore))
	cmd.AddCommand(command.Cleanup("untaint", "Remove the load taint from every node, after an uninstall", untaint), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { _, _ = fmt.Fprintln(cmd.OutOrStdout(), version.String()) },
	})
	command.Main(cmd)
}

func untaint(cmd *cobra.Command, connection *rest.Config) error {
	client, err := kubernetes.NewForConfig(connection)
	if err != nil {
		return err
	}
	cleared, err := loadwatcher.UntaintAll(cmd.Context(), client)
	for _, node := range cleared {
		_, _ = fmt.Fprintf(cmd.OutOrStdout(), "node/%s untainted\n", node)
	}
	return err
}

func restore(cmd *cobra.Command, connection *rest.Config) error {
	client, err := kubernetes.NewForConfig(connection)
	if err != nil {
		return err
	}
	count, err := podcache.Sweep(cmd.Context(), client, "", surge.Restore)
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), "pods restored: %d\n", count)
	return err
}
