package profile

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// unscored is a profile under NoScoring.
type unscored struct{ kubeframework.Framework }

// HasScorePlugins also makes the scheduler stop filtering at the first node that fits.
func (unscored) HasScorePlugins() bool { return false }

// RunPreScorePlugins is still called if there are extenders.
func (unscored) RunPreScorePlugins(context.Context, fwk.CycleState, *corev1.Pod, []fwk.NodeInfo) *fwk.Status {
	return nil
}

func (unscored) RunScorePlugins(_ context.Context, _ fwk.CycleState, _ *corev1.Pod, nodes []fwk.NodeInfo) ([]fwk.NodePluginScores, *fwk.Status) {
	scores := make([]fwk.NodePluginScores, len(nodes))
	for i, node := range nodes {
		scores[i].Name = node.Node().Name
	}
	return scores, nil
}

const packingWeight = 5

// scorers is what the views of one profile score with.
type scorers struct {
	// packer scores the profile's resources with MostAllocated.
	packer *fitScorer
	// configured gives the scores of the profile's own NodeResourcesFit, only faster. It is nil if that scores no extended resource.
	configured *fitScorer
	// spreadsByDefault is true if the profile has Kubernetes' built-in spread constraints, and not a list of its own.
	spreadsByDefault bool
}

func newScorers(written config.KubeSchedulerProfile, built kubeframework.Framework) (s scorers) {
	strategy := config.ScoringStrategy{Resources: []config.ResourceSpec{{Name: "cpu", Weight: 1}, {Name: "memory", Weight: 1}}}
	for _, plugin := range written.PluginConfig {
		switch args := plugin.Args.(type) {
		case *config.NodeResourcesFitArgs:
			strategy = *args.ScoringStrategy
		case *config.PodTopologySpreadArgs:
			s.spreadsByDefault = args.DefaultingType == config.SystemDefaulting
		}
	}
	s.packer = newFitScorer(config.ScoringStrategy{Type: config.MostAllocated, Resources: strategy.Resources}, packingWeight)
	for _, plugin := range built.ListPlugins().Score.Enabled {
		if plugin.Name == names.NodeResourcesFit && slices.ContainsFunc(strategy.Resources, isExtended) {
			s.configured = newFitScorer(strategy, int64(plugin.Weight))
		}
	}
	return s
}

// packing is a profile under HighNodeUtilization. It wraps one that is rescored by the packer.
type packing struct {
	kubeframework.Framework
	spreadsByDefault bool
}

func (packing) HasScorePlugins() bool { return true }

func (p packing) RunPreScorePlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	if status := p.Framework.RunPreScorePlugins(ctx, state, pod, nodes); !status.IsSuccess() {
		return status
	}
	skipped := state.GetSkipScorePlugins().Insert(names.NodeResourcesBalancedAllocation)
	// The built-in default constraints would outweigh the packing of a Deployment's small pods.
	if p.spreadsByDefault && len(pod.Spec.TopologySpreadConstraints) == 0 {
		skipped.Insert(names.PodTopologySpread)
	}
	state.SetSkipScorePlugins(skipped)
	return nil
}
