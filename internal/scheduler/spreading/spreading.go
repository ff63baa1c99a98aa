// Package spreading speeds up PodTopologySpread's scoring, and leaves its scores as they are.
//
// For each pod with a soft constraint, which by default is each pod of a Deployment, that plugin visits every pod of the cluster,
// and matches a selector against those of the pod's namespace. Here Kubernetes' own code still counts and scores, but is shown
// only the pods that have a label which the selector requires. The others could not have matched.
//
// For that, each profile's instance of the plugin is overwritten with one that reads our view of the snapshot: see [framework.ReplaceSpreadPlugin].
package spreading

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"

	"github.com/super-scheduling/super-scheduling/internal/framework"
)

const (
	name                  = podtopologyspread.Name
	stateKey fwk.StateKey = "Narrowed" + name
)

// Accelerate changes those profiles of a scheduler that score with PodTopologySpread. Call it before the scheduler runs.
func Accelerate(ctx context.Context, built map[string]kubeframework.Framework, written []config.KubeSchedulerProfile) error {
	shared := newIndex() // All profiles have one snapshot.
	for _, profile := range written {
		original := built[profile.SchedulerName]
		scorers := original.ListPlugins().Score.Enabled
		scorer := slices.IndexFunc(scorers, func(plugin config.Plugin) bool { return plugin.Name == name })
		if scorer < 0 {
			continue
		}
		// Defaulting has given each enabled plugin its arguments.
		configured := slices.IndexFunc(profile.PluginConfig, func(plugin config.PluginConfig) bool { return plugin.Name == name })
		args := profile.PluginConfig[configured].Args.(*config.PodTopologySpreadArgs)
		a := &accelerated{
			Framework: original, weight: int64(scorers[scorer].Weight), index: shared, byDefault: newDefaultSelector(args, original.SharedInformerFactory()),
			lister: &lister{SharedLister: original.SnapshotSharedLister()},
		}
		plugin, err := podtopologyspread.New(ctx, args, handle{original, a.lister}, feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
		if err != nil {
			return err
		}
		a.plugin = plugin.(*podtopologyspread.PodTopologySpread)
		if err := framework.ReplaceSpreadPlugin(original, a.plugin); err != nil {
			return err
		}
		built[profile.SchedulerName] = a
	}
	return nil
}

// accelerated is a profile whose PodTopologySpread reads narrowed nodes. Only the scheduling cycle may score with it.
type accelerated struct {
	kubeframework.Framework
	plugin    *podtopologyspread.PodTopologySpread
	weight    int64
	index     *index
	byDefault defaultSelector
	lister    *lister
}

// Clone implements [fwk.StateData]. The nodes are valid until the next cycle.
func (n narrowedNodes) Clone() fwk.StateData { return n }

// RunPreScorePlugins lets the plugin count each zone's pods on the narrowed nodes.
func (a *accelerated) RunPreScorePlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	labels := countedLabels(pod, a.byDefault)
	all, err := a.SnapshotSharedLister().NodeInfos().List()
	if len(labels) == 0 || err != nil || len(all) == 0 {
		return a.Framework.RunPreScorePlugins(ctx, state, pod, nodes)
	}
	narrowed := a.index.narrow(all, labels)
	state.Write(stateKey, narrowed)
	// The plugin would skip a cluster of no nodes, so one without pods is always there.
	a.lister.narrowed = append(make([]fwk.NodeInfo, 0, 1+len(narrowed)), &narrowedNode{NodeInfo: all[0]})
	for _, node := range narrowed {
		a.lister.narrowed = append(a.lister.narrowed, node)
	}
	defer func() { a.lister.narrowed = nil }()
	return a.Framework.RunPreScorePlugins(ctx, state, pod, nodes)
}

// RunScorePlugins lets the plugin count each node's own pods on the narrowed nodes. The profile would give all plugins the same nodes.
func (a *accelerated) RunScorePlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) ([]fwk.NodePluginScores, *fwk.Status) {
	data, _ := state.Read(stateKey)
	narrowed, isNarrowed := data.(narrowedNodes)
	skipped := state.GetSkipScorePlugins()
	if !isNarrowed || skipped.Has(name) {
		return a.Framework.RunScorePlugins(ctx, state, pod, nodes)
	}
	state.SetSkipScorePlugins(skipped.Union(sets.New(name)))
	defer state.SetSkipScorePlugins(skipped)
	totals, status := a.Framework.RunScorePlugins(ctx, state, pod, nodes)
	if !status.IsSuccess() {
		return nil, status
	}
	scores, empty := make(fwk.NodeScoreList, len(nodes)), &narrowedNode{}
	for i, info := range nodes {
		node := narrowed[info]
		if node == nil {
			node, empty.NodeInfo = empty, info
		}
		scores[i].Name = totals[i].Name
		scores[i].Score, status = a.plugin.Score(ctx, state, pod, node)
		if !status.IsSuccess() {
			return nil, failure("Score", status)
		}
	}
	if status := a.plugin.NormalizeScore(ctx, state, pod, scores); !status.IsSuccess() {
		return nil, failure("NormalizeScore", status)
	}
	for i, score := range scores {
		totals[i].Scores = append(totals[i].Scores, fwk.PluginScore{Name: name, Score: a.weight * score.Score})
		totals[i].TotalScore += a.weight * score.Score
	}
	return totals, nil
}

// failure names the plugin and its phase, as the profile would have.
func failure(phase string, status *fwk.Status) *fwk.Status {
	return fwk.AsStatus(fmt.Errorf("running %s of plugin %q: %w", phase, name, status.AsError()))
}

// lister is the snapshot as the plugin sees it: narrowed during a PreScore, and whole at other times.
type lister struct {
	fwk.SharedLister
	narrowed []fwk.NodeInfo
}

func (l *lister) NodeInfos() fwk.NodeInfoLister {
	if l.narrowed == nil {
		return l.SharedLister.NodeInfos()
	}
	return nodeList{l.SharedLister.NodeInfos(), l.narrowed}
}

type nodeList struct {
	fwk.NodeInfoLister
	nodes []fwk.NodeInfo
}

func (l nodeList) List() ([]fwk.NodeInfo, error) { return l.nodes, nil }

type handle struct {
	fwk.Handle
	lister *lister
}

func (h handle) SnapshotSharedLister() fwk.SharedLister { return h.lister }
