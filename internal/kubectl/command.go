// Package kubectl is `kubectl topology`. Its answers come from the code that the scheduler
// and the descheduler decide with. Each command builds a report, which is then printed as text, JSON or YAML.
package kubectl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/internal/app/version"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
)

type invocation struct {
	genericiooptions.IOStreams
	kubectl       *genericclioptions.ConfigFlags
	options       source.Options
	allNamespaces bool
	output        format
	source        *source.Source
}

// Run runs the plugin and returns its exit code. It prints an error as one line on the error stream.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	in := &invocation{IOStreams: streams, kubectl: genericclioptions.NewConfigFlags(true)}
	root := in.newRoot()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		return 130
	case in.source != nil:
		err = in.source.Explain(err)
	}
	_, _ = fmt.Fprintf(streams.ErrOut, "error: %.1000s\n", terminal.Clean(err.Error()))
	return 1
}

func (in *invocation) newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "kubectl-topology",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl topology"},
		Short:         "See where pods are, why they wait, and what a policy would do",
		Version:       version.String(),
		SilenceErrors: true, SilenceUsage: true, DisableSuggestions: true,
	}
	root.SetIn(in.In)
	root.SetOut(in.Out)
	root.SetErr(in.ErrOut)
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), "FlagUsages ", fmt.Sprintf("FlagUsagesWrapped %d ", terminal.Columns)))
	flags := root.PersistentFlags()
	in.kubectl.AddFlags(flags)
	// kubectl's other flags still work, but are hidden so that the help shows ours.
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"kubeconfig", "context", "namespace"}, flag.Name)
	})
	flags.VarP(&in.output, "output", "o", "Print json or yaml.")
	flags.StringVar(&in.options.InstallNamespace, "install-namespace", command.DefaultNamespace, "Where super-scheduling runs.")
	flags.StringVar(&in.options.SchedulerConfig, "scheduler-config", "", "A scheduler configuration to use in place of the installed one.")
	flags.StringVar(&in.options.DeschedulerPolicy, "descheduler-policy", "", "A descheduler policy to use in place of the installed one.")
	root.AddCommand(in.newStatus(), in.newExplain(), in.newPlan(), in.newInit(), in.newNodes(), in.newQueues(), in.newEvacuate(), in.newBypass())
	in.completeFlags(root)
	return root
}

// namespace returns the command's namespace, and whether a flag gave it.
func (in *invocation) namespace() (string, bool, error) {
	namespace, explicit, err := in.kubectl.ToRawKubeConfigLoader().Namespace()
	if clientcmd.IsEmptyConfig(err) {
		err = errNoCluster
	}
	return namespace, explicit, err
}

var errNoCluster = errors.New("no cluster is configured: give --kubeconfig, or set KUBECONFIG")

// connect creates the source for the configured cluster. It sends no request.
func (in *invocation) connect() (_ *source.Source, err error) {
	if in.options.Home == "" {
		in.options.Home, _, err = in.namespace()
		if err != nil {
			return nil, err
		}
	}
	if !in.allNamespaces {
		in.options.Namespace = in.options.Home
	}
	config, err := in.kubectl.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	// Without any kubeconfig, client-go would try localhost:8080.
	if raw, err := in.kubectl.ToRawKubeConfigLoader().RawConfig(); err == nil && raw.CurrentContext == "" && config.Host == clientcmd.ClusterDefaults.Server && *in.kubectl.APIServer == "" {
		return nil, errNoCluster
	}
	in.source, err = source.New(config, in.options)
	return in.source, err
}

func notFound(s *source.Source, kind, name string) error {
	return fmt.Errorf("namespace %s has no %s %q", s.Namespace, kind, name)
}

func argCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// withoutType takes the type off a name such as pod/web, as `kubectl get -o name` prints it.
func withoutType(argument string, types ...string) string {
	kind, name, typed := strings.Cut(argument, "/")
	kind, _, _ = strings.Cut(kind, ".")
	if typed && slices.Contains(types, kind) {
		return name
	}
	return argument
}
