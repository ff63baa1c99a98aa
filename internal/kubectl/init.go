package kubectl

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
	"k8s.io/apimachinery/pkg/runtime"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/manifest"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// maxDomainsWithEmpty is the most domains for which the draft also lists those without pods, for the user to fill in.
const maxDomainsWithEmpty = 20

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
		Args:              argCount(1, 2),
		ValidArgsFunction: complete(workloads),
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
			page := terminal.NewPage(in.ErrOut)
			notes{s.Notes}.drawNotes(page)
			_, outErr := io.WriteString(in.Out, text)
			_, noteErr := io.WriteString(in.ErrOut, page.String())
			return errors.Join(outErr, noteErr)
		},
	}
	in.addKeyFlag(cmd, &key)
	return cmd
}

// draftPolicy has only the fields that a user would write. Unlike the API type, it prints `replicas: 0`.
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
		Fallback        struct {
			After   string   `json:"after"`
			Domains []string `json:"domains"`
		} `json:"fallback"`
	} `json:"spec"`
}

type draftDomain struct {
	Name     string `json:"name"`
	Replicas int    `json:"replicas"`
}

func draft(ctx context.Context, s *source.Source, workload, key string) (*draftPolicy, error) {
	kind, name, _ := strings.Cut(workload, "/")
	object, err := readWorkload(ctx, s, kind, name)
	if err != nil {
		return nil, err
	}
	selector, template := object.Spec.Selector, &object.Spec.Template.Spec
	pods, err := s.Kube.CoreV1().Pods(s.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)})
	if err != nil {
		return nil, err
	}
	counts, err := countByLabel(ctx, s, pods.Items, template, key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", workload, err)
	}
	if existing, _ := s.PoliciesIfAny(ctx).Of(&pods.Items[0]); existing != nil {
		s.Note("These pods belong to policy %s already. Of two policies, the older one keeps them.", existing.Name())
	}
	policy := &draftPolicy{TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: manifest.PolicyKind}}
	policy.Metadata.Name, policy.Metadata.Namespace, policy.Spec.TopologyKey, policy.Spec.LabelSelector = name, s.Namespace, key, selector
	policy.Spec.DeployPlacement, policy.Spec.Fallback.After = draftDomains(counts), "30s"
	for _, domain := range policy.Spec.DeployPlacement {
		policy.Spec.Fallback.Domains = append(policy.Spec.Fallback.Domains, domain.Name)
	}
	for _, rule := range conflicts(template, key) {
		s.Note("The pods have %s. Where it and the policy disagree, they fall back or stay Pending: remove the rule, and let the policy spread them.", rule)
	}
	drafted, err := runtime.DefaultUnstructuredConverter.ToUnstructured(policy)
	if err == nil {
		_, err = manifest.Admit[v1alpha1.TopologySchedulingPolicy](ctx, &unstructured.Unstructured{Object: drafted})
	}
	if err != nil {
		return nil, fmt.Errorf("no valid policy describes %s: %w", workload, err)
	}
	return policy, nil
}

// draftDomains uses the current counts as replicas. Counts that differ by at most one show no preference, so all domains then get equal
// shares. The fuller domains come first, so that the target at the current size matches where the pods are.
func draftDomains(counts map[string]int) []draftDomain {
	var domains []draftDomain
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] > 0 || len(counts) <= maxDomainsWithEmpty {
			domains = append(domains, draftDomain{name, counts[name]})
		}
	}
	mostFirst := func(a, b draftDomain) int { return b.Replicas - a.Replicas }
	if most := slices.MinFunc(domains, mostFirst).Replicas; most-slices.MaxFunc(domains, mostFirst).Replicas <= 1 {
		slices.SortStableFunc(domains, mostFirst)
		for i := range domains {
			domains[i].Replicas = most
		}
	}
	return domains
}

func readWorkload(ctx context.Context, s *source.Source, kind, name string) (*manifest.Workload, error) {
	resource := map[string]string{"deploy": "deployments", "sts": "statefulsets", "rs": "replicasets"}[kind]
	if resource == "" {
		resource = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(kind), ".apps"), "s") + "s"
	}
	if name == "" || !slices.Contains([]string{"deployments", "statefulsets", "replicasets"}, resource) {
		return nil, errors.New("name the workload as deployment/NAME, statefulset/NAME or replicaset/NAME")
	}
	result := s.Kube.AppsV1().RESTClient().Get().Namespace(s.Namespace).Resource(resource).Name(name).SetHeader("Accept", "application/json").Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return nil, notFound(s, strings.TrimSuffix(resource, "s"), name)
	} else if err != nil {
		return nil, err
	}
	data, _ := result.Raw()
	workload := &manifest.Workload{}
	return workload, json.Unmarshal(data, workload)
}

// countByLabel counts pods by their node's value of a label. A value without pods counts 0 if the pods may run on a node with it.
func countByLabel(ctx context.Context, s *source.Source, pods []corev1.Pod, template *corev1.PodSpec, key string) (map[string]int, error) {
	nodes, err := s.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	nodesForbidden := apierrors.IsForbidden(err)
	if err != nil && !nodesForbidden {
		return nil, err
	}
	counts, valueOn := map[string]int{}, map[string]string{}
	for _, node := range nodes.Items {
		valueOn[node.Name], _ = placement.TopologyValue(node.Labels, key)
		if valueOn[node.Name] != "" && mayRunOn(ctx, template, &node) {
			counts[valueOn[node.Name]] = 0
		}
	}
	placed, skipped := 0, 0
	for _, pod := range pods {
		value := valueOn[pod.Spec.NodeName]
		if nodesForbidden {
			value, _ = placement.TopologyValue(pod.Labels, key) // The API server copies a node's zone and region to its pods.
		}
		switch {
		case !placement.HoldsSlot(&pod):
		case value == "":
			skipped++
		default:
			counts[value]++
			placed++
		}
	}
	switch {
	case placed == 0 && nodesForbidden:
		return nil, fmt.Errorf("you may not list nodes, and no pod has the label %s itself", key)
	case placed == 0 && !slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return valueOn[node.Name] != "" }):
		return nil, fmt.Errorf("no node has the label %s; choose another --key", key)
	case placed == 0:
		return nil, fmt.Errorf("no pod runs on a node with the label %s", key)
	case nodesForbidden:
		s.Note("You may not list nodes, so the domains are from the pods' own labels.")
	}
	if skipped > 0 {
		s.Note("The counts leave out %s with no node, or on nodes without the label. Under the policy they would go to these domains.", placement.Pods(skipped))
	}
	return counts, nil
}

// mayRunOn reports whether a pod's node affinity and tolerations allow a node. It ignores Kubernetes' taints for temporary conditions.
func mayRunOn(ctx context.Context, spec *corev1.PodSpec, node *corev1.Node) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *spec}).Match(node)
	_, untolerated := corev1helpers.FindMatchingUntoleratedTaint(klog.FromContext(ctx), node.Spec.Taints, spec.Tolerations, func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/")
	}, true)
	return matches && !untolerated
}

// conflicts describes the pod's own rules that can contradict a policy on a key, and so leave the pod Pending.
func conflicts(spec *corev1.PodSpec, key string) []string {
	var found []string
	for _, constraint := range spec.TopologySpreadConstraints {
		if constraint.TopologyKey == key && constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			found = append(found, fmt.Sprintf("a topologySpreadConstraint on %s with maxSkew %d, which can forbid a less even shape", key, constraint.MaxSkew))
		}
	}
	onKey := func(term corev1.PodAffinityTerm) bool { return term.TopologyKey == key }
	if affinity := spec.Affinity; affinity != nil {
		if affinity.PodAntiAffinity != nil && slices.ContainsFunc(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, onKey) {
			found = append(found, "a required podAntiAffinity on "+key+", which may allow only one of them in each domain")
		}
		if affinity.PodAffinity != nil && slices.ContainsFunc(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, onKey) {
			found = append(found, "a required podAffinity on "+key+", which ties them to the domains of other pods")
		}
	}
	return found
}
