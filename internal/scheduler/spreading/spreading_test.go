package spreading

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	"pgregory.net/rapid"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestMain(m *testing.M) {
	metrics.Register()
	pt.Main(m)
}

var (
	keys      = rapid.SampledFrom([]string{"app", "tier"})
	values    = rapid.SampledFrom([]string{"x", "y"})
	podLabels = rapid.MapOf(keys, values)
	nodeNames = rapid.SampledFrom([]string{"n0", "n1", "n2", "n3", "n4"})
	spaces    = rapid.SampledFrom([]string{"one", "one", "one", "two"})
	policies  = rapid.Ptr(rapid.SampledFrom([]corev1.NodeInclusionPolicy{corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore}), true)
)

func drawSelector(t *rapid.T) *metav1.LabelSelector {
	selector := &metav1.LabelSelector{MatchLabels: podLabels.Draw(t, "matchLabels")}
	switch key := keys.Draw(t, "key"); rapid.IntRange(0, 7).Draw(t, "expression") {
	case 0:
		return nil
	case 1:
		selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpExists}}
	case 2:
		selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"x"}}}
	case 3:
		selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpIn, Values: rapid.SliceOfN(values, 1, 2).Draw(t, "in")}}
	}
	return selector
}

func drawConstraints(t *rapid.T) []corev1.TopologySpreadConstraint {
	var constraints []corev1.TopologySpreadConstraint
	for _, key := range []string{corev1.LabelHostname, corev1.LabelTopologyZone, "rack"} {
		if rapid.Bool().Draw(t, key) {
			constraints = append(constraints, corev1.TopologySpreadConstraint{
				TopologyKey: key, MaxSkew: rapid.Int32Range(1, 3).Draw(t, "skew"), NodeAffinityPolicy: policies.Draw(t, "affinity"), NodeTaintsPolicy: policies.Draw(t, "taints"),
				WhenUnsatisfiable: rapid.SampledFrom([]corev1.UnsatisfiableConstraintAction{corev1.ScheduleAnyway, corev1.ScheduleAnyway, corev1.DoNotSchedule}).Draw(t, "when"),
			})
		}
	}
	return constraints
}

// twins is one cluster, and a stock and an accelerated profile that read its snapshot.
type twins struct {
	cache       schedulercache.Cache
	snapshot    *schedulercache.Snapshot
	stock, ours kubeframework.Framework
	nodes       map[string]*corev1.Node
	pods        map[string]*corev1.Pod
	created     int
}

func must(t *rapid.T, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func newTwins(ctx context.Context, t *rapid.T) *twins {
	w := &twins{cache: schedulercache.New(ctx, nil, false), snapshot: schedulercache.NewEmptySnapshot(), nodes: map[string]*corev1.Node{}, pods: map[string]*corev1.Pod{}}
	args := &config.PodTopologySpreadArgs{DefaultingType: config.SystemDefaulting}
	if rapid.Bool().Draw(t, "own defaults") {
		args = &config.PodTopologySpreadArgs{DefaultingType: config.ListDefaulting, DefaultConstraints: drawConstraints(t)}
	}
	profile := config.KubeSchedulerProfile{SchedulerName: "p", PluginConfig: []config.PluginConfig{{Name: name, Args: args}}, Plugins: &config.Plugins{
		MultiPoint: config.PluginSet{Enabled: []config.Plugin{
			{Name: names.PrioritySort}, {Name: names.DefaultBinder}, {Name: names.TaintToleration}, {Name: name, Weight: rapid.Int32Range(1, 3).Draw(t, "weight")},
		}},
	}}
	client := fake.NewSimpleClientset()
	factory := informers.NewSharedInformerFactory(client, 0)
	must(t, factory.Apps().V1().ReplicaSets().Informer().GetStore().Add(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "one", Name: "web"}, Spec: appsv1.ReplicaSetSpec{Selector: drawSelector(t)},
	}))
	must(t, factory.Core().V1().Services().Informer().GetStore().Add(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "one", Name: "web"}, Spec: corev1.ServiceSpec{Selector: podLabels.Draw(t, "service")},
	}))
	build := func() kubeframework.Framework {
		built, err := frameworkruntime.NewFramework(ctx, plugins.NewInTreeRegistry(), &profile,
			frameworkruntime.WithClientSet(client), frameworkruntime.WithInformerFactory(factory), frameworkruntime.WithSnapshotSharedLister(w.snapshot))
		must(t, err)
		return built
	}
	ours := map[string]kubeframework.Framework{profile.SchedulerName: build()}
	must(t, Accelerate(ctx, ours, []config.KubeSchedulerProfile{profile}))
	w.stock, w.ours = build(), ours[profile.SchedulerName]
	return w
}

func (w *twins) writeNode(t *rapid.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeNames.Draw(t, "node"), Labels: map[string]string{}}}
	node.Labels[corev1.LabelHostname] = node.Name
	for _, key := range []string{corev1.LabelTopologyZone, "rack"} {
		if value := rapid.SampledFrom([]string{"a", "b", "c", ""}).Draw(t, key); value != "" {
			node.Labels[key] = value
		}
	}
	if rapid.IntRange(0, 3).Draw(t, "tainted") == 3 {
		node.Spec.Taints = []corev1.Taint{{Key: "taint", Effect: corev1.TaintEffectNoSchedule}}
	}
	if before := w.nodes[node.Name]; before != nil {
		w.cache.UpdateNode(klog.Background(), before, node)
	} else {
		w.cache.AddNode(klog.Background(), node)
	}
	w.nodes[node.Name] = node
}

func (w *twins) drawPod(t *rapid.T) *corev1.Pod {
	w.created++
	id := fmt.Sprint("pod-", w.created)
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: spaces.Draw(t, "namespace"), Name: id, UID: types.UID(id), Labels: podLabels.Draw(t, "labels")}}
}

func (w *twins) addPods(t *rapid.T) {
	for range rapid.IntRange(1, 5).Draw(t, "pods") {
		pod := w.drawPod(t)
		pod.Spec.NodeName, w.pods[pod.Name] = nodeNames.Draw(t, "on"), pod
		must(t, w.cache.AddPod(klog.Background(), pod))
	}
}

func (w *twins) changePod(t *rapid.T) {
	if len(w.pods) == 0 {
		t.Skip()
	}
	before := w.pods[rapid.SampledFrom(slices.Sorted(maps.Keys(w.pods))).Draw(t, "pod")]
	after := before.DeepCopy()
	switch rapid.IntRange(0, 2).Draw(t, "change") {
	case 0:
		delete(w.pods, before.Name)
		must(t, w.cache.RemovePod(klog.Background(), before))
		return
	case 1:
		after.DeletionTimestamp = &metav1.Time{}
	case 2:
		after.Labels = podLabels.Draw(t, "labels")
	}
	w.pods[after.Name] = after
	must(t, w.cache.UpdatePod(klog.Background(), before, after))
}

func (w *twins) drawIncoming(t *rapid.T) *corev1.Pod {
	pod := w.drawPod(t)
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", Controller: new(rapid.Bool().Draw(t, "owned"))}}
	if rapid.IntRange(0, 3).Draw(t, "selects nodes") == 3 {
		pod.Spec.NodeSelector = map[string]string{"rack": "a"}
	}
	if rapid.Bool().Draw(t, "own constraints") {
		pod.Spec.TopologySpreadConstraints = drawConstraints(t)
		selector := drawSelector(t)
		for i := range pod.Spec.TopologySpreadConstraints {
			if rapid.IntRange(0, 2).Draw(t, "another selector") == 2 {
				selector = drawSelector(t)
			}
			pod.Spec.TopologySpreadConstraints[i].LabelSelector, pod.Spec.TopologySpreadConstraints[i].MatchLabelKeys = selector, rapid.SliceOfN(keys, 0, 1).Draw(t, "keys")
		}
	}
	return pod
}

// score returns each plugin's score of each node and the node's total, and whether the nodes were narrowed.
func score(ctx context.Context, t *rapid.T, profile kubeframework.Framework, pod *corev1.Pod, nodes []fwk.NodeInfo) (map[string]int64, bool) {
	state := kubeframework.NewCycleState()
	must(t, profile.RunPreScorePlugins(ctx, state, pod, nodes).AsError())
	all, status := profile.RunScorePlugins(ctx, state, pod, nodes)
	must(t, status.AsError())
	scores := map[string]int64{}
	for _, node := range all {
		scores[node.Name] = node.TotalScore
		for _, plugin := range node.Scores {
			scores[node.Name+"/"+plugin.Name] = plugin.Score
		}
	}
	_, err := state.Read(stateKey)
	return scores, err == nil
}

func TestScoresEqualThoseOfKubernetes(t *testing.T) {
	var narrowedAndUneven int
	rapid.Check(t, func(t *rapid.T) {
		ctx := t.Context()
		w := newTwins(ctx, t)
		for range 4 {
			w.writeNode(t)
			w.addPods(t)
		}
		t.Repeat(map[string]func(*rapid.T){
			"write a node": w.writeNode, "add pods": w.addPods, "change a pod": w.changePod,
			"delete a node": func(t *rapid.T) {
				if node := w.nodes[nodeNames.Draw(t, "node")]; node != nil && len(w.nodes) > 1 {
					delete(w.nodes, node.Name)
					must(t, w.cache.RemoveNode(klog.Background(), node))
				}
			},
			"": func(t *rapid.T) {
				must(t, w.cache.UpdateSnapshot(klog.Background(), w.snapshot))
				all, _ := w.snapshot.List()
				if rapid.IntRange(0, 3).Draw(t, "assumes a pod") == 3 {
					assumed := w.drawPod(t)
					assumed.Spec.NodeName = slices.Min(slices.Collect(maps.Keys(w.nodes)))
					info, _ := kubeframework.NewPodInfo(assumed)
					must(t, w.snapshot.AssumePod(info))
					defer func() { must(t, w.snapshot.ForgetPod(klog.Background(), assumed)) }()
				}
				pod, filteredOut := w.drawIncoming(t), nodeNames.Draw(t, "filtered out")
				feasible := slices.DeleteFunc(slices.Clone(all), func(info fwk.NodeInfo) bool { return info.Node().Name == filteredOut })
				want, _ := score(ctx, t, w.stock, pod, feasible)
				got, narrowed := score(ctx, t, w.ours, pod, feasible)
				if diff := cmp.Diff(want, got); diff != "" {
					t.Fatalf("stock (-) and ours (+):\n%s", diff)
				}
				if narrowed && slices.ContainsFunc(feasible, func(info fwk.NodeInfo) bool { return got[info.Node().Name] != got[feasible[0].Node().Name] }) {
					narrowedAndUneven++
				}
			},
		})
	})
	if narrowedAndUneven == 0 {
		t.Error("no pod was scored unevenly on narrowed nodes")
	}
}

func TestTheIndexShowsOnlyThePodsOfTheRarestLabel(t *testing.T) {
	pods := []*corev1.Pod{pt.Pod("p", "a", nil), pt.Pod("q", "a", nil), pt.Pod("r", "b", nil)}
	pods[0].Labels, pods[1].Labels, pods[2].Labels = map[string]string{"app": "web", "hash": "1"}, map[string]string{"app": "web"}, map[string]string{"app": "web"}
	nodes, _ := schedulercache.NewSnapshot(pods, []*corev1.Node{pt.ReadyNode("a", "a", 9), pt.ReadyNode("b", "b", 9)}).List()
	x, labels := newIndex(), []podLabel{{pt.Namespace, "app", "web"}, {pt.Namespace, "hash", "1"}}
	var shown []string
	for _, node := range x.narrow(nodes, labels) {
		for _, pod := range node.GetPods() {
			shown = append(shown, pod.GetPod().Name)
		}
	}
	if !slices.Equal(shown, []string{"p"}) {
		t.Errorf("it shows %v, want only p", shown)
	}
	x.narrow(nil, labels)
	if len(x.byLabel) > 0 {
		t.Errorf("the nodes are gone, but the index has %v", x.byLabel)
	}
}
