package kubectltopology

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/kubectltopology/manifest"
	"github.com/super-scheduling/super-scheduling/pkg/kubectltopology/source"
	"github.com/super-scheduling/super-scheduling/pkg/kubectltopology/terminal"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// fewDomains is the most domains of which those without pods are listed too, to be filled in.
const fewDomains = 20

func (in *invocation) newInit() *cobra.Command {
	var key string
	workloads := func(ctx context.Context) (names []string) {
		for _, kind := range []string{"deployment", "statefulset"} {
			names = append(names, in.names(appsv1.SchemeGroupVersion.WithResource(kind+"s"), kind+"/")(ctx)...)
		}
		return names
	}
	cmd := &cobra.Command{
		Use:               "init TYPE/NAME",
		Short:             "Print a policy that matches where a workload runs now",
		Args:              takes(1, 2),
		ValidArgsFunction: completeOnly(workloads),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := in.connect()
			if err != nil {
				return err
			}
			policy, err := draft(cmd.Context(), s, strings.Join(args, "/"), key)
			if err != nil {
				return err
			}
			text, err := encode(policy, cmp.Or(in.output, formatYAML))
			if err != nil {
				return err
			}
			notes := terminal.NewPage(in.ErrOut)
			remarks{s.Notes()}.drawNotes(notes)
			_, outErr := io.WriteString(in.Out, text)
			_, noteErr := io.WriteString(in.ErrOut, notes.String())
			return errors.Join(outErr, noteErr)
		},
	}
	cmd.Flags().StringVar(&key, "key", corev1.LabelTopologyZone, "The node label whose values are the domains.")
	utilruntime.Must(cmd.RegisterFlagCompletionFunc("key", complete(in.nodeLabelKeys)))
	return cmd
}

// draftPolicy has only what a person would write. Unlike the API's type it shows `replicas: 0`.
type draftPolicy struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Spec struct {
		TopologyKey     string                `json:"topologyKey"`
		LabelSelector   *metav1.LabelSelector `json:"labelSelector"`
		DeployPlacement []draftDomain         `json:"deployPlacement"`
	} `json:"spec"`
}

type draftDomain struct {
	Name     string `json:"name"`
	Replicas int    `json:"replicas"`
}

func draft(ctx context.Context, s *source.Source, workload, key string) (*draftPolicy, error) {
	kind, name, _ := strings.Cut(workload, "/")
	selector, err := selectorOf(ctx, s, kind, name)
	if err != nil {
		return nil, err
	}
	pods, err := s.Kube.CoreV1().Pods(s.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)})
	if err != nil {
		return nil, err
	}
	counts, err := countByLabel(ctx, s, pods.Items, key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", workload, err)
	}
	if rival, _ := s.PoliciesIfAny(ctx).Of(&pods.Items[0]); rival != nil {
		s.Note("These pods belong to policy %s already. Of two policies, the older one keeps them.", rival.Name())
	}
	policy := &draftPolicy{TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: manifest.PolicyKind}}
	policy.Metadata.Name, policy.Metadata.Namespace, policy.Spec.TopologyKey, policy.Spec.LabelSelector = name, s.Namespace, key, selector
	for _, domain := range slices.Sorted(maps.Keys(counts)) {
		if counts[domain] > 0 || len(counts) <= fewDomains {
			policy.Spec.DeployPlacement = append(policy.Spec.DeployPlacement, draftDomain{domain, counts[domain]})
		}
	}
	data, err := json.Marshal(policy)
	object := &unstructured.Unstructured{}
	if err = errors.Join(err, object.UnmarshalJSON(data)); err == nil {
		_, err = manifest.Admit(ctx, object)
	}
	if err != nil {
		return nil, fmt.Errorf("no valid policy describes %s: %w", workload, err)
	}
	return policy, nil
}

func selectorOf(ctx context.Context, s *source.Source, kind, name string) (*metav1.LabelSelector, error) {
	resource := map[string]string{"deploy": "deployments", "sts": "statefulsets", "rs": "replicasets"}[kind]
	if resource == "" {
		resource = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(kind), ".apps"), "s") + "s"
	}
	if name == "" || !slices.Contains([]string{"deployments", "statefulsets", "replicasets"}, resource) {
		return nil, errors.New("name the workload as deployment/NAME, statefulset/NAME or replicaset/NAME")
	}
	result := s.Kube.AppsV1().RESTClient().Get().Namespace(s.Namespace).Resource(resource).Name(name).SetHeader("Accept", "application/json").Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("namespace %s has no %s %q", s.Namespace, strings.TrimSuffix(resource, "s"), name)
	} else if err != nil {
		return nil, err
	}
	data, _ := result.Raw()
	workload := &manifest.Workload{}
	err := json.Unmarshal(data, workload)
	return workload.Spec.Selector, err
}

// countByLabel counts pods by their node's value of a label. A value that only nodes have counts 0.
func countByLabel(ctx context.Context, s *source.Source, pods []corev1.Pod, key string) (map[string]int, error) {
	nodes, err := s.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	blind := apierrors.IsForbidden(err)
	if err != nil && !blind {
		return nil, err
	}
	counts, valueOn := map[string]int{}, map[string]string{}
	for _, node := range nodes.Items {
		if valueOn[node.Name], _ = placement.TopologyValue(node.Labels, key); valueOn[node.Name] != "" {
			counts[valueOn[node.Name]] = 0
		}
	}
	placed, left := 0, 0
	for _, pod := range pods {
		value := valueOn[pod.Spec.NodeName]
		if blind {
			value, _ = placement.TopologyValue(pod.Labels, key) // The API server copies a node's zone and region to its pods.
		}
		switch {
		case !placement.HoldsSlot(&pod):
		case value == "":
			left++
		default:
			counts[value]++
			placed++
		}
	}
	switch {
	case placed == 0 && blind:
		return nil, fmt.Errorf("you may not list nodes, and no pod has the label %s itself", key)
	case len(counts) == 0:
		return nil, fmt.Errorf("no node has the label %s; choose another --key", key)
	case placed == 0:
		return nil, fmt.Errorf("no pod runs on a node with the label %s", key)
	case blind:
		s.Note("You may not list nodes, so the domains are from the pods' own labels.")
	}
	if left > 0 {
		s.Note("The counts leave out %s with no node, or on nodes without the label. Under the policy they would go to these domains.", placement.Pods(left))
	}
	return counts, nil
}
