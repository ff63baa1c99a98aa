// The descheduler evicts pods that should be elsewhere, with upstream descheduler's plugins and ours.
package main

import (
	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server"

	"github.com/super-scheduling/super-scheduling/pkg/component"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/policyfile"
	"github.com/super-scheduling/super-scheduling/pkg/version"
)

func main() {
	options := descheduler.NewOptions()
	cmd := &cobra.Command{
		Use:  "descheduler",
		Long: "Moves pods to where their TopologySchedulingPolicy wants them, and runs the plugins of kubernetes-sigs/descheduler.",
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
			converted, err := policyfile.Convert(args[0], descheduler.Registry(nil))
			if err == nil {
				_, err = cmd.OutOrStdout().Write(converted)
			}
			return err
		},
	})
	component.Main(cmd)
}
