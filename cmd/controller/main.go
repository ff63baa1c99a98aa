// The controller assigns pods their domains, reports each policy's status, orders its pods for scale-in, and applies the cluster-wide settings.
package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/super-scheduling/super-scheduling/internal/app"
	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/internal/app/version"
	"github.com/super-scheduling/super-scheduling/internal/podcache"
	"github.com/super-scheduling/super-scheduling/internal/surge"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/assignment"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/clusterconfig"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/evacuation"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/job"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/podgroup"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/preemption"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/releasedpods"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/selectorcopy"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/topologypolicy"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

func main() {
	options := app.NewOptions(command.ControllerName, 10262)
	// Every new pod of a policy waits for a write, so the controller must keep up with a scheduler that has been tuned.
	options.Connection.QPS, options.Connection.Burst = 200, 400
	var batch bool
	method := placement.RouteToScheduler
	var jobOptions job.Options
	cmd := &cobra.Command{
		Use: "controller",
		Long: "Assigns the gated pods of each TopologySchedulingPolicy a domain, as node affinity.\n" +
			"Reports the status of each policy, and gives its pods deletion costs that keep the shape on scale-in.\n" +
			"Gives a released pod back to its ReplicaSet if the descheduler does not end its move.\n" +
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
			policies, err := podLoop(connection, options.LeaderElection.ResourceNamespace, method == placement.RouteByNodeAffinity)
			if err != nil {
				return err
			}
			cluster, err := clusterconfig.New(connection)
			if err != nil {
				return err
			}
			released, err := releasedpods.New(connection)
			if err != nil {
				return err
			}
			loops := app.Loops{policies, cluster, released}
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
	cmd.Flags().Var(&method, "routing-method", "NodeAffinity assigns each gated pod a domain. Scheduler leaves that to the scheduler plugin, and removes every gate at once.")
	cmd.Flags().BoolVar(&batch, "batch", false, "Also run the controllers of PodGroups, Queues, Volcano's Jobs and Commands. They need the CRDs of manifests/crds/batch.")
	cmd.Flags().StringVar(&jobOptions.SchedulerName, "job-scheduler-name", "super-scheduler", "The scheduler of the Jobs that name none.")
	cmd.AddCommand(command.Cleanup("unmark", "Restore released pods, and remove our scheduling gates, deletion costs, annotations and preemption taints, after an uninstall", unmark))
	cmd.CompletionOptions.DisableDefaultCmd = true
	command.Main(cmd)
}

func unmark(cmd *cobra.Command, connection *rest.Config) error {
	client, err := kubernetes.NewForConfig(connection)
	if err != nil {
		return err
	}
	count, err := podcache.Sweep(cmd.Context(), client, "", surge.Restore, assignment.RemoveGate, assignment.Unmark, topologypolicy.Unmark)
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), "pods unmarked: %d\n", count)
	return errors.Join(err, preemption.UntaintAll(cmd.Context(), client))
}

// podLoop returns the controllers that share a cache of pods.
func podLoop(connection *rest.Config, ownNamespace string, assigns bool) (app.Loop, error) {
	permissions := slices.Concat(topologypolicy.Permissions(), assignment.Permissions(assigns), selectorcopy.Permissions(), evacuation.Permissions())
	return podcache.New(connection, ownNamespace, permissions, func(ctx context.Context, shared *podcache.Cache) ([]podcache.Controller, error) {
		assignments, err := assignment.New(ctx, shared, assigns)
		if err != nil {
			return nil, err
		}
		policies, policyErr := topologypolicy.New(ctx, shared, assignments.Pods)
		preemptions, preemptionErr := preemption.New(shared)
		copies, copyErr := selectorcopy.New(shared)
		evacuations, evacuationErr := evacuation.New(shared)
		return []podcache.Controller{assignments, policies, preemptions, copies, evacuations}, errors.Join(policyErr, preemptionErr, copyErr, evacuationErr)
	})
}

func batchLoops(ctx context.Context, connection *rest.Config, options job.Options) (app.Loops, error) {
	cluster, err := batchcache.NewCluster(ctx, connection)
	if err != nil {
		return nil, err
	}
	queueLoop, queueErr := podgroup.New(cluster)
	jobLoop, jobErr := job.New(cluster, options)
	return app.Loops{queueLoop, jobLoop}, errors.Join(queueErr, jobErr)
}
