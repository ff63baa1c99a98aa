package plugin

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

func TestFreeCapacityInASnapshotGoesToThoseWhoLackedIt(t *testing.T) {
	logger, node, running := klog.Background(), nodeOf("a", 4), memberOf("rich", 0, 3, "a")
	remove := func(r rig) { r.must(r.cache.RemovePod(logger, running)) }
	for name, test := range map[string]struct {
		lacked string
		change func(rig)
		yields bool
	}{
		"a pod is deleted":    {names.NodeResourcesFit, remove, true},
		"a pod shrinks":       {names.NodeResourcesFit, func(r rig) { r.must(r.cache.UpdatePod(logger, running, memberOf("rich", 0, 2, "a"))) }, true},
		"a node is added":     {names.NodeResourcesFit, func(r rig) { r.cache.AddNode(logger, nodeOf("b", 2)) }, true},
		"a node grows":        {names.NodeResourcesFit, func(r rig) { r.cache.UpdateNode(logger, node, nodeOf("a", 5)) }, true},
		"a node reports":      {names.NodeResourcesFit, func(r rig) { r.cache.UpdateNode(logger, node, node.DeepCopy()) }, false},
		"a pod is bound":      {names.NodeResourcesFit, func(r rig) { r.must(r.cache.AddPod(logger, memberOf("other", 0, 1, "a"))) }, false},
		"a node is small":     {names.NodeResourcesFit, func(r rig) { r.cache.AddNode(logger, nodeOf("b", 1)) }, false},
		"capacity is no help": {names.NodeAffinity, remove, false},
	} {
		t.Run(name, func(t *testing.T) {
			r, poor, rich := newRig(t), memberOf("poor", 0, 2, ""), memberOf("rich", 1, 2, "")
			r.cache.AddNode(logger, node)
			r.machine.index.SetNode(nil, node)
			r.team("rich", running, rich)
			r.team("poor", poor)
			r.expectHead(poor)
			if !r.try(poor, test.lacked) {
				t.Fatal("the poorer queue's pod was rejected as the head")
			}
			r.expectHead(rich)

			test.change(r)
			if yields := !r.try(rich, names.NodeResourcesFit); yields != test.yields {
				t.Fatalf("the richer queue's pod yields: %t, want %t", yields, test.yields)
			}
			if test.yields {
				r.expectHead(poor)
			}
		})
	}
}

// crowded has a node with one free CPU. The poorer queue's two pods have lacked capacity, and the scheduler has requeued them in vain.
func crowded(t *testing.T, others ...*corev1.Node) (r rig, poor [2]*corev1.Pod, rich *corev1.Pod) {
	r, poor, rich = newRig(t), [...]*corev1.Pod{memberOf("poor", 0, 2, ""), memberOf("poor", 1, 2, "")}, memberOf("rich", 1, 1, "")
	for _, node := range append(others, nodeOf("a", 4)) {
		r.cache.AddNode(klog.Background(), node)
		r.machine.index.SetNode(nil, node)
	}
	r.team("rich", memberOf("rich", 0, 3, "a"))
	r.team("poor", poor[:]...)
	for _, pod := range poor {
		r.expectHead(pod)
		r.try(pod, names.NodeResourcesFit)
	}
	r.machine.index.SetPod(nil, rich)
	for _, pod := range []*corev1.Pod{poor[1], poor[0], rich} {
		r.PreEnqueue(t.Context(), pod)
	}
	return r, poor, rich
}

func TestPodsThatNoNodeSuitsGoLast(t *testing.T) {
	r, poor, rich := crowded(t)
	for _, pod := range []*corev1.Pod{rich, poor[0], poor[1]} {
		r.expectHead(pod)
		if !r.try(pod, names.NodeResourcesFit) {
			t.Fatalf("%s was rejected as the head", pod.Name)
		}
	}
}

func TestPodsThatAreDeferredGetTheirPlaceBack(t *testing.T) {
	logger, tainted := klog.Background(), nodeOf("b", 2)
	tainted.Spec.Taints = []corev1.Taint{{Key: "broken", Effect: corev1.TaintEffectNoSchedule}}
	for name, change := range map[string]func(rig){
		"a pod is deleted":   func(r rig) { r.must(r.cache.RemovePod(logger, memberOf("rich", 0, 3, "a"))) },
		"a taint is removed": func(r rig) { r.cache.UpdateNode(logger, tainted, nodeOf("b", 2)) },
	} {
		t.Run(name, func(t *testing.T) {
			r, poor, rich := crowded(t, tainted)
			r.expectHead(rich)
			change(r)
			if r.try(rich, names.NodeResourcesFit) {
				t.Fatal("the richer queue's pod does not yield")
			}
			r.expectHead(poor[0])
		})
	}
}

func TestAPodThatIsDeferredIsTriedThoughOthersAreReady(t *testing.T) {
	r, poor, rich := crowded(t)
	for _, pod := range poor {
		r.expectHead(rich)
		r.try(rich, names.NodeAffinity)
		r.PreEnqueue(t.Context(), rich)
		r.time.Step(deferralTime)
		r.expectHead(pod)
		r.try(pod, names.NodeResourcesFit)
	}
}

// Capacity that is reserved for others looks free.
func TestCapacityThatAPodWasDeniedGivesItNoPlace(t *testing.T) {
	r, _, rich := crowded(t, nodeOf("kept", 2))
	r.expectHead(rich)
}

func TestAGangIsNeverDeferred(t *testing.T) {
	r, poor, _ := crowded(t)
	r.group("poor", 2)
	r.expectHead(poor[0])
}

func TestAResourceThatTheFilterIgnoresIsNotLacked(t *testing.T) {
	const gpu = "example.com/gpu"
	pod, r, info := memberOf("train", 0, 2, ""), newFreeCapacity(), kubeframework.NewNodeInfo()
	pod.Spec.Containers[0].Resources.Requests[gpu] = resource.MustParse("1")
	info.SetNode(nodeOf("a", 1))
	r.update([]fwk.NodeInfo{info})
	freed := &nodeCapacity{node: nodeOf("b", 2), free: batch.ResourcesOf(nodeOf("b", 2).Status.Allocatable)}
	for _, ignored := range []bool{false, true} {
		args := &schedulerconfig.NodeResourcesFitArgs{ScoringStrategy: &schedulerconfig.ScoringStrategy{Type: schedulerconfig.MostAllocated}}
		if ignored {
			args.IgnoredResources = []string{gpu}
		}
		plugin, err := noderesources.NewFit(t.Context(), args, nil, feature.Features{})
		if err != nil {
			t.Fatal(err)
		}
		fit, state := plugin.(*noderesources.Fit), kubeframework.NewCycleState()
		fit.PreFilter(t.Context(), state, pod, nil)
		statuses := kubeframework.NewNodeToStatus(nil, fit.Filter(t.Context(), state, pod, info).WithPlugin(fit.Name()))
		if suits := newUnfitPod(pod, r, statuses).suits(freed); suits != ignored {
			t.Errorf("a node without the resource suits the pod: %t, and the filter ignores it: %t", suits, ignored)
		}
	}
}

func TestAChangedPodStartsAfresh(t *testing.T) {
	r, poor, _ := crowded(t)
	smaller := memberOf("poor", 1, 1, "")
	smaller.Generation++
	r.machine.index.SetPod(poor[1], smaller)
	r.PreEnqueue(t.Context(), smaller)
	r.expectHead(smaller)
}

func TestADeletedPodIsNeverTheHead(t *testing.T) {
	r, poor, rich := crowded(t)
	r.machine.index.SetPod(poor[1], nil)
	key, _ := queuedGroupOf(poor[1])
	delete(r.machine.groups[key].pods.unfit, poor[1].UID)
	r.expectHead(rich)
}

func TestAPodThatIsNotTheHeadKeepsItsNomination(t *testing.T) {
	r, _, _ := crowded(t)
	for rejection, want := range map[string]fwk.Code{notTheHead: fwk.UnschedulableAndUnresolvable, "queue rich is closed": fwk.Unschedulable} {
		statuses := kubeframework.NewNodeToStatus(nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, rejection).WithPlugin(FairQueueName))
		// Only after Unschedulable does the scheduler go on to preemption, which clears it.
		if result, status := r.PostFilter(t.Context(), nil, memberOf("rich", 1, 1, ""), statuses); result != nil || status.Code() != want {
			t.Errorf("after %q, got %v and %s, want no result and %s", rejection, result, status.Code(), want)
		}
	}
}

func TestDeletedUnfitPodsAreForgotten(t *testing.T) {
	index, q := batch.NewIndex(), newPodQueue()
	key, _ := queuedGroupOf(memberOf("train", 0, 1, ""))
	const count = 20
	for i := range count {
		index.SetPod(nil, memberOf("train", i, 1, ""))
		q.unfit[memberOf("train", i, 1, "").UID] = &unfitPod{pod: memberOf("train", i, 1, "")}
	}
	for i := range count {
		index.SetPod(memberOf("train", i, 1, ""), nil)
		q.pruneUnfit(index.Group(key))
		if left := count - i - 1; len(q.unfit) < left || len(q.unfit) > 2*left {
			t.Fatalf("%d pods are kept while %d wait", len(q.unfit), left)
		}
	}
}
