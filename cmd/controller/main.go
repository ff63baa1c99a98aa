// The controller reports each policy's status, orders its pods for scale-in, and applies the cluster-wide settings.
package main

import (
	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server"

	"github.com/super-scheduling/super-scheduling/pkg/component"
	"github.com/super-scheduling/super-scheduling/pkg/component/command"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/policy"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/settings"
	"github.com/super-scheduling/super-scheduling/pkg/version"
)

func main() {
	options := component.NewOptions("super-scheduling-controller", 10262)
	cmd := &cobra.Command{
		Use: "controller",
		Long: "Reports the status of each TopologySchedulingPolicy, and gives its pods deletion costs that keep the shape on scale-in.\n" +
			"Opens and closes control-plane nodes as the Scheduler object says, and reports which of its settings are in force.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if version.PrintIfRequested(cmd) {
				return nil
			}
			ctx := server.SetupSignalContext()
			connection, err := options.Connect(ctx)
			if err != nil {
				return err
			}
			policies, err := policy.New(ctx, connection)
			if err != nil {
				return err
			}
			cluster, err := settings.New(connection)
			if err != nil {
				return err
			}
			return options.Run(ctx, connection, component.Loops{policies, cluster})
		},
	}
	options.AddFlags(cmd.Flags())
	command.Main(cmd)
}
