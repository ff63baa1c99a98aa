package profile

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
)

func TestTheDefaultViewScoresAsTheProfileDoes(t *testing.T) {
	type resources = map[corev1.ResourceName]string
	const gpu, npu = "example.com/gpu", "example.com/npu"
	var nodes []fwk.NodeInfo
	for i := range 4 {
		info := kubeframework.NewNodeInfo(st.MakePod().Req(resources{"cpu": fmt.Sprint(i), gpu: fmt.Sprint(3 - i)}).Obj())
		info.SetNode(st.MakeNode().Name(fmt.Sprint(i)).Capacity(resources{"cpu": "8", "memory": "8Gi", gpu: "8", npu: fmt.Sprint(2 * i)}).Obj())
		nodes = append(nodes, info)
	}
	accelerators := []config.ResourceSpec{{Name: gpu, Weight: 5}, {Name: npu, Weight: 3}}
	mixed := append([]config.ResourceSpec{{Name: "cpu", Weight: 1}, {Name: "memory", Weight: 2}}, accelerators...)
	ratio := &config.RequestedToCapacityRatioParam{Shape: []config.UtilizationShapePoint{{Utilization: 0, Score: 1}, {Utilization: 100, Score: 10}}}
	for _, strategy := range []config.ScoringStrategy{
		{Type: config.MostAllocated, Resources: mixed},
		{Type: config.LeastAllocated, Resources: mixed},
		{Type: config.RequestedToCapacityRatio, Resources: mixed, RequestedToCapacityRatio: ratio},
		{Type: config.MostAllocated, Resources: accelerators},
	} {
		profile, view := profileWith(t, strategy)
		if view == profile {
			t.Fatalf("%v: the view does not replace NodeResourcesFit", strategy)
		}
		for _, requests := range []resources{nil, {"cpu": "1"}, {"cpu": "1", gpu: "2"}, {npu: "1"}, {"memory": "1Gi", gpu: "1", npu: "2"}, {"cpu": "2", gpu: "0"}} {
			pod := st.MakePod().Req(requests).Obj()
			if got, want := totalScores(t, view, pod, nodes), totalScores(t, profile, pod, nodes); got != want {
				t.Errorf("%v, for a pod that requests %v: got %s, want %s", strategy, requests, got, want)
			}
		}
	}
}

// profileWith returns Kubernetes' default profile with a scoring strategy, and its view under the default settings.
func profileWith(t *testing.T, strategy config.ScoringStrategy) (profile, view kubeframework.Framework) {
	defaults, err := latest.Default()
	if err != nil {
		t.Fatal(err)
	}
	written := defaults.Profiles[0]
	written.Plugins.Score = config.PluginSet{Enabled: []config.Plugin{{Name: "NodeResourcesFit", Weight: 7}}, Disabled: []config.Plugin{{Name: "*"}}}
	for _, plugin := range written.PluginConfig {
		if args, ok := plugin.Args.(*config.NodeResourcesFitArgs); ok {
			args.ScoringStrategy = &strategy
		}
	}
	client := fake.NewClientset()
	recorder := func(string) events.EventRecorderLogger { return &events.FakeRecorder{} }
	sched, err := scheduler.New(t.Context(), client, informers.NewSharedInformerFactory(client, 0), nil, recorder, scheduler.WithProfiles(written))
	if err != nil {
		t.Fatal(err)
	}
	profile = sched.Profiles[written.SchedulerName]
	s := &switcher{scorers: map[string]scorers{written.SchedulerName: newScorers(written, profile)}}
	return profile, s.view(written.SchedulerName, profile)
}

func totalScores(t *testing.T, profile kubeframework.Framework, pod *corev1.Pod, nodes []fwk.NodeInfo) string {
	state := kubeframework.NewCycleState()
	if status := profile.RunPreScorePlugins(t.Context(), state, pod, nodes); !status.IsSuccess() {
		t.Fatal(status)
	}
	scores, status := profile.RunScorePlugins(t.Context(), state, pod, nodes)
	if !status.IsSuccess() {
		t.Fatal(status)
	}
	var totals []int64
	for _, score := range scores {
		totals = append(totals, score.TotalScore)
	}
	return fmt.Sprint(totals)
}
