package profile

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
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

// packer is a second NodeResourcesFit for a profile, which scores the same resources with MostAllocated.
type packer struct {
	fit *noderesources.Fit
	// spreadsByDefault is true if the profile has Kubernetes' built-in spread constraints, and not a list of its own.
	spreadsByDefault bool
}

func newPacker(ctx context.Context, profile config.KubeSchedulerProfile, handle fwk.Handle) (*packer, error) {
	p := &packer{}
	strategy := &config.ScoringStrategy{Type: config.MostAllocated, Resources: []config.ResourceSpec{{Name: "cpu", Weight: 1}, {Name: "memory", Weight: 1}}}
	for _, plugin := range profile.PluginConfig {
		switch args := plugin.Args.(type) {
		case *config.NodeResourcesFitArgs:
			strategy.Resources = args.ScoringStrategy.Resources
		case *config.PodTopologySpreadArgs:
			p.spreadsByDefault = args.DefaultingType == config.SystemDefaulting
		}
	}
	plugin, err := noderesources.NewFit(ctx, &config.NodeResourcesFitArgs{ScoringStrategy: strategy}, handle,
		feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
	if err != nil {
		return nil, err
	}
	p.fit = plugin.(*noderesources.Fit)
	return p, nil
}

// packing is a profile under HighNodeUtilization.
type packing struct {
	kubeframework.Framework
	*packer
}

func (packing) HasScorePlugins() bool { return true }

func (p packing) RunPreScorePlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	if status := p.Framework.RunPreScorePlugins(ctx, state, pod, nodes); !status.IsSuccess() {
		return status
	}
	skipped := state.GetSkipScorePlugins().Insert(names.NodeResourcesFit, names.NodeResourcesBalancedAllocation)
	// The built-in default constraints would outweigh the packing of a Deployment's small pods.
	if p.spreadsByDefault && len(pod.Spec.TopologySpreadConstraints) == 0 {
		skipped.Insert(names.PodTopologySpread)
	}
	state.SetSkipScorePlugins(skipped)
	return p.fit.PreScore(ctx, state, pod, nodes)
}

func (p packing) RunScorePlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) ([]fwk.NodePluginScores, *fwk.Status) {
	scores, status := p.Framework.RunScorePlugins(ctx, state, pod, nodes)
	if !status.IsSuccess() {
		return nil, status
	}
	for i, node := range nodes {
		score, status := p.fit.Score(ctx, state, pod, node)
		if !status.IsSuccess() {
			return nil, status
		}
		scores[i].Scores = append(scores[i].Scores, fwk.PluginScore{Name: names.NodeResourcesFit, Score: packingWeight * score})
		scores[i].TotalScore += packingWeight * score
	}
	return scores, nil
}
