package profile

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
)

// fitScorer scores in place of a profile's NodeResourcesFit. Only the scheduling cycle may use it.
//
// NodeResourcesFit ignores an extended resource that the pod does not request, but first runs regular expressions on its name
// for every node. So each pod is scored by an instance that lists only the resources that count for it. The scores are the same.
type fitScorer struct {
	strategy config.ScoringStrategy
	weight   int64
	// instances are keyed by their resources.
	instances map[string]fwk.Plugin
}

func newFitScorer(strategy config.ScoringStrategy, weight int64) *fitScorer {
	return &fitScorer{strategy: strategy, weight: weight, instances: map[string]fwk.Plugin{}}
}

func isExtended(resource config.ResourceSpec) bool {
	return schedutil.IsScalarResourceName(corev1.ResourceName(resource.Name))
}

func (f *fitScorer) instanceFor(ctx context.Context, pod *corev1.Pod, handle fwk.Handle) (*noderesources.Fit, error) {
	strategy, requests := f.strategy, resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	counted := slices.DeleteFunc(slices.Clone(strategy.Resources), func(resource config.ResourceSpec) bool {
		return isExtended(resource) && requests.Name(corev1.ResourceName(resource.Name), "").IsZero()
	})
	if len(counted) > 0 { // An instance without resources fails to score.
		strategy.Resources = counted
	}
	key := fmt.Sprint(strategy.Resources)
	if f.instances[key] == nil {
		features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
		plugin, err := noderesources.NewFit(ctx, &config.NodeResourcesFitArgs{ScoringStrategy: &strategy}, handle, features)
		if err != nil {
			return nil, err
		}
		f.instances[key] = plugin
	}
	return f.instances[key].(*noderesources.Fit), nil
}

// rescored is a profile whose NodeResourcesFit is replaced by a fitScorer, for one pod.
type rescored struct {
	kubeframework.Framework
	scorer *fitScorer
	// fit is set by RunPreScorePlugins.
	fit *noderesources.Fit
}

func (r *rescored) RunPreScorePlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	if status := r.Framework.RunPreScorePlugins(ctx, state, pod, nodes); !status.IsSuccess() {
		return status
	}
	state.SetSkipScorePlugins(state.GetSkipScorePlugins().Insert(names.NodeResourcesFit))
	var err error
	r.fit, err = r.scorer.instanceFor(ctx, pod, r.Framework)
	if err != nil {
		return fwk.AsStatus(err)
	}
	return r.fit.PreScore(ctx, state, pod, nodes)
}

func (r *rescored) RunScorePlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) ([]fwk.NodePluginScores, *fwk.Status) {
	scores, status := r.Framework.RunScorePlugins(ctx, state, pod, nodes)
	if !status.IsSuccess() {
		return nil, status
	}
	for i, node := range nodes {
		score, status := r.fit.Score(ctx, state, pod, node)
		if !status.IsSuccess() {
			return nil, status
		}
		scores[i].Scores = append(scores[i].Scores, fwk.PluginScore{Name: names.NodeResourcesFit, Score: r.scorer.weight * score})
		scores[i].TotalScore += r.scorer.weight * score
	}
	return scores, nil
}
