package simulator

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/super-scheduling/super-scheduling/internal/framework"
)

// Planner is a Checker for a scheduler plugin. It also scores, and accounts for the scheduler's nominated pods
// and devices in flight. Only the scheduling cycle may use it.
type Planner struct {
	profile kubeframework.Framework
	lister  lister
	pin     pin
}

// NewPlanner builds a second instance of a profile's filter and score plugins: those built in, and those of the registry.
func NewPlanner(ctx context.Context, handle fwk.Handle, profile config.KubeSchedulerProfile, outOfTree frameworkruntime.Registry) (*Planner, error) {
	p := &Planner{lister: lister{scheduler: handle}}
	registry, err := withBuiltIn(outOfTree)
	if err != nil {
		return nil, err
	}
	own := filtersOf(profile, registry)
	own.SchedulerName += "/plan" // Its runs are in the scheduler's metrics, under this profile.
	own.Plugins.PreScore, own.Plugins.Score = known(profile.Plugins.PreScore, registry), known(profile.Plugins.Score, registry)
	own.Plugins.PreFilter.Enabled = append(own.Plugins.PreFilter.Enabled, config.Plugin{Name: p.pin.Name()})
	registry[p.pin.Name()] = func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return &p.pin, nil }
	p.profile, err = frameworkruntime.NewFramework(ctx, registry, own,
		frameworkruntime.WithSnapshotSharedLister(&p.lister),
		frameworkruntime.WithClientSet(handle.ClientSet()), frameworkruntime.WithKubeConfig(handle.KubeConfig()),
		frameworkruntime.WithInformerFactory(handle.SharedInformerFactory()), frameworkruntime.WithEventRecorder(handle.EventRecorder()),
		frameworkruntime.WithSharedDRAManager(handle.SharedDRAManager()), frameworkruntime.WithSharedCSIManager(handle.SharedCSIManager()),
		frameworkruntime.WithPodNominator(handle), frameworkruntime.WithPodActivator(handle))
	return p, err
}

// pin confines a pod to one node in a way that other PreFilter plugins can see.
type pin struct{ node string }

func (*pin) Name() string                                 { return "Pin" }
func (*pin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (p *pin) PreFilter(context.Context, fwk.CycleState, *corev1.Pod, []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if p.node == "" {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	return &fwk.PreFilterResult{NodeNames: sets.New(p.node)}, nil
}

// FitsOn tells whether a pod could run on a node, if it had no other choice.
func (p *Planner) FitsOn(ctx context.Context, cluster *Cluster, pod *corev1.Pod, node string) bool {
	p.pin.node = node
	defer func() { p.pin.node = "" }()
	return p.Try(ctx, cluster, pod).Fits(ctx, node)
}

// Trial is a pod on a cluster, with PreFilter done. A plugin's error counts as a reason not to fit.
type Trial struct {
	trial
	cluster *Cluster
}

// Try runs PreFilter for a pod. Any earlier Trial of this Planner must no longer be used.
func (p *Planner) Try(ctx context.Context, cluster *Cluster, pod *corev1.Pod) *Trial {
	p.lister.cluster = cluster
	profile := framework.Viewed(ctx, p.profile)
	return &Trial{begin(ctx, profile, profile.RunFilterPluginsWithNominatedPods, pod), cluster}
}

// Fits tells whether the pod fits on a node.
func (t *Trial) Fits(ctx context.Context, node string) bool {
	i, ok := t.cluster.index[node]
	return ok && t.check(ctx, t.cluster.infos[i]).IsSuccess()
}

// RankAmong returns those of some nodes on which the pod fits, best first.
func (t *Trial) RankAmong(ctx context.Context, nodes []string) []string {
	var fitting []fwk.NodeInfo
	for _, node := range nodes {
		if t.Fits(ctx, node) {
			fitting = append(fitting, t.cluster.infos[t.cluster.index[node]])
		}
	}
	return t.rank(ctx, fitting)
}

// sample is the number of fitting nodes at which a search stops. kube-scheduler's is about the same in a large cluster.
const sample = 500

// Rank returns nodes on which the pod fits, best first, or else why there is none.
func (t *Trial) Rank(ctx context.Context) ([]string, Result) {
	infos := t.cluster.infos
	statuses, fits := make([]*fwk.Status, len(infos)), make([]bool, len(infos))
	searching, stop := context.WithCancel(ctx)
	defer stop()
	var found atomic.Int32
	t.profile.Parallelizer().Until(searching, len(infos), func(i int) {
		statuses[i] = t.check(ctx, infos[i])
		fits[i] = statuses[i].IsSuccess()
		if fits[i] && found.Add(1) >= sample {
			stop()
		}
	}, "Plan")
	var fitting []fwk.NodeInfo
	for i, info := range infos {
		if fits[i] {
			fitting = append(fitting, info)
		}
	}
	if len(fitting) > 0 {
		return t.rank(ctx, fitting), Result{}
	}
	result := Result{Reasons: map[string]int{}}
	for _, status := range statuses {
		if status != nil { // The search has ended early only if the context has.
			result.add(status)
		}
	}
	return nil, result
}

// rank leaves the order as it is if scoring fails: any of the nodes will do.
func (t *Trial) rank(ctx context.Context, infos []fwk.NodeInfo) []string {
	ranked := make([]string, len(infos))
	for i, info := range infos {
		ranked[i] = info.Node().Name
	}
	if len(infos) < 2 || !t.profile.HasScorePlugins() || !t.profile.RunPreScorePlugins(ctx, t.state, t.pod, infos).IsSuccess() {
		return ranked
	}
	scores, _ := t.profile.RunScorePlugins(ctx, t.state, t.pod, infos)
	slices.SortStableFunc(scores, func(a, b fwk.NodePluginScores) int { return cmp.Compare(b.TotalScore, a.TotalScore) })
	for i, score := range scores {
		ranked[i] = score.Name
	}
	return ranked
}
