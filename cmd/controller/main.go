// The controller reports each policy's status, orders its pods for scale-in, and applies the cluster-wide settings.
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/super-scheduling/super-scheduling/pkg/batch/live"
	"github.com/super-scheduling/super-scheduling/pkg/component"
	"github.com/super-scheduling/super-scheduling/pkg/component/command"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/jobs"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/policy"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/queues"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/settings"
	"github.com/super-scheduling/super-scheduling/pkg/version"
)

func main() {
	options := component.NewOptions("super-scheduling-controller", 10262)
	var batch bool
	var jobOptions jobs.Options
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
			loops := component.Loops{policies, cluster}
			if batch {
				jobOptions.Namespace = options.LeaderElection.ResourceNamespace
				more, err := batchLoops(ctx, connection, jobOptions)
				if err != nil {
					return err
				}
				loops = append(loops, more...)
			}
			return options.Run(ctx, connection, loops)
		},
	}
	options.AddFlags(cmd.Flags())
	cmd.Flags().BoolVar(&batch, "batch", false, "Also run the controllers of PodGroups, Queues, Volcano's Jobs and Commands. They need the CRDs of manifests/crds/batch.")
	cmd.Flags().StringVar(&jobOptions.SchedulerName, "job-scheduler-name", "super-scheduler", "The scheduler of the Jobs that name none.")
	cmd.AddCommand(command.Cleanup("unmark", "Remove our deletion costs from every pod, after an uninstall", unmark))
	cmd.CompletionOptions.DisableDefaultCmd = true
	command.Main(cmd)
}

func unmark(cmd *cobra.Command, connection *rest.Config) error {
	client, err := kubernetes.NewForConfig(connection)
	if err != nil {
		return err
	}
	count, err := policy.UnmarkAll(cmd.Context(), client)
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), "pods unmarked: %d\n", count)
	return err
}

func batchLoops(ctx context.Context, connection *rest.Config, options jobs.Options) (component.Loops, error) {
	cluster, err := live.NewCluster(ctx, connection, jobs.Resources...)
	if err != nil {
		return nil, err
	}
	queueLoop, queueErr := queues.New(cluster)
	jobLoop, jobErr := jobs.New(cluster, options)
	return component.Loops{queueLoop, jobLoop}, errors.Join(queueErr, jobErr)
}
