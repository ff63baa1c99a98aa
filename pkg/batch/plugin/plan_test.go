package plugin

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	schedulermetrics "k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
)

// newTestPlanner filters by resources, and scores nothing: a pod takes the first node that fits.
func newTestPlanner(t *testing.T) planner {
	schedulermetrics.Register()
	handle, err := frameworkruntime.NewFramework(t.Context(), nil, nil,
		frameworkruntime.WithInformerFactory(informers.NewSharedInformerFactory(nil, 0)), frameworkruntime.WithPodNominator(queue.NewTestQueue(t.Context(), nil)))
	if err != nil {
		t.Fatal(err)
	}
	fit := config.PluginSet{Enabled: []config.Plugin{{Name: names.NodeResourcesFit}}}
	simulation, err := simulator.NewPlanner(t.Context(), handle, config.KubeSchedulerProfile{
		Plugins: &config.Plugins{PreFilter: fit, Filter: fit},
		PluginConfig: []config.PluginConfig{
			{Name: names.NodeResourcesFit, Args: &config.NodeResourcesFitArgs{ScoringStrategy: &config.ScoringStrategy{Type: config.MostAllocated}}},
		},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return planner{simulation}
}

// clusterOf has the nodes a, b and so on, with so many CPUs.
func clusterOf(sizes []int64, pods ...*corev1.Pod) *simulator.Cluster {
	var nodes []*corev1.Node
	for i, size := range sizes {
		nodes = append(nodes, nodeOf(string(rune('a'+i)), size))
	}
	return simulator.NewCluster(nodes, pods)
}

// gangOf requests some of the pods gang-0, gang-1 and so on, with so many CPUs.
func gangOf(need int, sizes ...int64) request {
	var pods []*corev1.Pod
	for i, size := range sizes {
		pods = append(pods, memberOf("gang", i, size, ""))
	}
	return request{pods: pods, need: need}.withShapes()
}

// running returns a pod of no gang.
func running(name, node string, size int64, priority int32) *corev1.Pod {
	pod := memberOf(name, 0, size, node)
	pod.Name, pod.Annotations, pod.Spec.Priority = name, nil, &priority
	return pod
}

// placements returns "gang-0@a gang-1@b".
func placements(pods []*corev1.Pod) string {
	var texts []string
	for _, pod := range pods {
		texts = append(texts, pod.Name+"@"+pod.Spec.NodeName)
	}
	slices.Sort(texts)
	return strings.Join(texts, " ")
}

func TestPlace(t *testing.T) {
	p := newTestPlanner(t)
	for name, test := range map[string]struct {
		cluster   *simulator.Cluster
		request   request
		preferred []string
		want      string
		// why is empty for a complete plan.
		why string
	}{
		"all fit":                    {cluster: clusterOf([]int64{2, 2}), request: gangOf(3, 1, 1, 1), want: "gang-0@a gang-1@a gang-2@b"},
		"only the minimum is placed": {cluster: clusterOf([]int64{4}), request: gangOf(2, 1, 1, 1), want: "gang-0@a gang-1@a"},
		"running pods count":         {cluster: clusterOf([]int64{2, 2}, running("web", "a", 2, 0)), request: gangOf(2, 1, 1), want: "gang-0@b gang-1@b"},
		"preferred nodes come first": {cluster: clusterOf([]int64{2, 2}), request: gangOf(2, 1, 1), preferred: []string{"b"}, want: "gang-0@b gang-1@b"},
		"a later pod stands in":      {cluster: clusterOf([]int64{2}), request: gangOf(2, 1, 9, 1), want: "gang-0@a gang-2@a"},
		"a large pod is tried first": {cluster: clusterOf([]int64{3, 1}), request: gangOf(2, 1, 3), want: "gang-0@b gang-1@a"},
		"one is too many": {
			cluster: clusterOf([]int64{1, 1}), request: gangOf(3, 1, 1, 1), want: "gang-0@a gang-1@b",
			why: "gang gang cannot start: 2 of 3 pods fit, and gang-2 does not (0/2 nodes fit: 2 Insufficient cpu)",
		},
		"no nodes": {cluster: clusterOf(nil), request: gangOf(1, 1), why: "gang gang cannot start: 0 of 1 pods fit, and gang-0 does not (no nodes)"},
	} {
		t.Run(name, func(t *testing.T) {
			got, why := p.place(t.Context(), test.cluster, test.request, nil, test.preferred), ""
			if !got.complete {
				why = got.explain("gang", test.request, test.request.need)
			}
			if diff := cmp.Diff([]string{test.want, test.why}, []string{placements(got.pods), why}); diff != "" {
				t.Error(diff)
			}
		})
	}
}
