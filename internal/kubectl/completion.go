package kubectl

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
)

// lister returns candidates for completion. On an error it returns none, because a shell cannot show the error.
type lister func(context.Context) []string

// complete completes a command's first argument.
func complete(candidates lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
		defer cancel()
		return slices.DeleteFunc(candidates(ctx), func(c string) bool { return !strings.HasPrefix(c, typed) || c != terminal.Clean(c) }), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFlag completes a flag's value, whatever arguments the command already has.
func completeFlag(cmd *cobra.Command, flag string, candidates lister) {
	utilruntime.Must(cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return complete(candidates)(cmd, nil, typed)
	}))
}

func (in *invocation) objects(ctx context.Context, resource schema.GroupVersionResource) []metav1.PartialObjectMetadata {
	s, err := in.connect()
	if err != nil {
		return nil
	}
	client, err := metadata.NewForConfig(s.Config)
	if err != nil {
		return nil
	}
	namespace := metav1.NamespaceAll
	if !slices.Contains([]string{"namespaces", "nodes", "queues", v1alpha1.ClusterPolicyResource.Resource, v1alpha1.EvacuationResource.Resource}, resource.Resource) {
		namespace = s.Home
	}
	list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	return list.Items
}

// names returns a lister of the names of a resource's objects, each with a prefix.
func (in *invocation) names(resource schema.GroupVersionResource, prefix string) lister {
	return func(ctx context.Context) (names []string) {
		for _, object := range in.objects(ctx, resource) {
			names = append(names, prefix+object.Name)
		}
		return names
	}
}

// nodeLabels lists each label that a node has, as key=value.
func (in *invocation) nodeLabels(ctx context.Context) []string {
	pairs := sets.New[string]()
	for _, node := range in.objects(ctx, corev1.SchemeGroupVersion.WithResource("nodes")) {
		for key, value := range node.Labels {
			pairs.Insert(key + "=" + value)
		}
	}
	return sets.List(pairs)
}

func (in *invocation) addKeyFlag(cmd *cobra.Command, key *string) {
	cmd.Flags().StringVar(key, "key", corev1.LabelTopologyZone, "The node label whose values are the domains.")
	completeFlag(cmd, "key", func(ctx context.Context) []string {
		keys := map[string]string{}
		for _, node := range in.objects(ctx, corev1.SchemeGroupVersion.WithResource("nodes")) {
			maps.Copy(keys, node.Labels)
		}
		return slices.Sorted(maps.Keys(keys))
	})
}

func (in *invocation) completeFlags(root *cobra.Command) {
	completeFlag(root, "namespace", in.names(corev1.SchemeGroupVersion.WithResource("namespaces"), ""))
	completeFlag(root, "output", func(context.Context) []string { return []string{string(formatJSON), string(formatYAML)} })
	completeFlag(root, "context", func(context.Context) []string {
		config, _ := in.kubectl.ToRawKubeConfigLoader().RawConfig()
		return slices.Sorted(maps.Keys(config.Contexts))
	})
}
