// The loadwatcher is the node agent. It reports its node's load, for the descheduler to act on.
package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/internal/app/version"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/agent"
)

func main() {
	options := agent.NewOptions()
	cmd := &cobra.Command{
		Use:  "loadwatcher",
		Long: "Reports a node's load in a Lease, for the descheduler's RelieveOverloadedNodes plugin.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if version.PrintIfRequested(cmd) {
				return nil
			}
			if err := logsapi.ValidateAndApply(options.Logging, nil); err != nil {
				return err
			}
			connection, err := command.Connection("", options.Kubeconfig)
			if err != nil {
				return err
			}
			a, err := agent.New(options, connection, clock.RealClock{})
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			return a.Run(ctx)
		},
	}
	options.AddFlags(cmd.Flags())
	command.Main(cmd)
}
