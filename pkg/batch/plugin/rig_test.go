package plugin

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	schedulermetrics "k8s.io/kubernetes/pkg/scheduler/metrics"
	clocktesting "k8s.io/utils/clock/testing"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// rig is the plugin on the scheduler's own cache. Nothing brings back a pod that has failed, as just after a change to that cache.
type rig struct {
	*testing.T
	*FairQueue
	time     *clocktesting.FakeClock
	cache    schedulercache.Cache
	snapshot *schedulercache.Snapshot
}

// Activate asks PreEnqueue, as the scheduler's queue does.
func (r rig) Activate(_ klog.Logger, pods map[string]*corev1.Pod) {
	for _, pod := range pods {
		r.PreEnqueue(r.Context(), pod)
	}
}

func newRig(t *testing.T) rig {
	schedulermetrics.Register()
	r := rig{T: t, cache: schedulercache.New(t.Context(), nil, false), snapshot: schedulercache.NewEmptySnapshot()}
	profile, err := frameworkruntime.NewFramework(t.Context(), nil, nil,
		frameworkruntime.WithSnapshotSharedLister(r.snapshot), frameworkruntime.WithInformerFactory(informers.NewSharedInformerFactory(nil, 0)))
	r.must(err)
	r.time = clocktesting.NewFakeClock(time.Unix(1e9, 0))
	r.FairQueue = &FairQueue{newMachine(t.Context(), profile, r.time), profile}
	profile.SetPodActivator(r)
	return r
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func cpus(count int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(count, resource.DecimalSI)}
}

func nodeOf(name string, size int64) *corev1.Node {
	allocatable := cpus(size)
	allocatable[corev1.ResourcePods] = resource.MustParse("110")
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Allocatable: allocatable}}
}

// memberOf returns the pod GROUP-INDEX. It waits if the node's name is empty.
func memberOf(group string, index int, size int64, node string) *corev1.Pod {
	name := fmt.Sprint(group, "-", index)
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Annotations: map[string]string{volcano.KubeGroupNameAnnotationKey: group}},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpus(size)}}}},
	}
}

func (r rig) group(name string, minMember int32) {
	group := batch.FromVolcano(&volcano.PodGroup{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       volcano.PodGroupSpec{Queue: name, MinMember: minMember}, Status: volcano.PodGroupStatus{Phase: volcano.PodGroupInqueue},
	})
	r.machine.index.SetPodGroup(group.Key, group)
}

// team adds a queue with one admitted group of the same name.
func (r rig) team(name string, pods ...*corev1.Pod) {
	r.machine.index.SetQueue(name, &volcano.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: volcano.QueueSpec{Weight: 1}})
	r.group(name, 1)
	for _, pod := range pods {
		r.machine.index.SetPod(nil, pod)
		if pod.Spec.NodeName == "" {
			r.PreEnqueue(r.Context(), pod)
		} else {
			r.must(r.cache.AddPod(klog.Background(), pod))
		}
	}
}

func (r rig) expectHead(want *corev1.Pod) {
	r.Helper()
	r.machine.chooseHead()
	if r.machine.queue.head.pod != want.UID {
		r.Fatalf("%q is the head, want %s", r.machine.queue.head.pod, want.Name)
	}
}

// try runs a cycle in which a plugin rules out every node, and tells whether the pod came that far.
func (r rig) try(pod *corev1.Pod, plugin string) bool {
	r.must(r.cache.UpdateSnapshot(klog.Background(), r.snapshot))
	nodes, err := r.snapshot.List()
	r.must(err)
	ctx, end := context.WithCancel(r.Context())
	r.Cleanup(end)
	defer r.machine.CycleEnded(framework.CycleOf(ctx))
	_, status := r.PreFilter(ctx, nil, pod, nodes)
	if status.IsRejected() {
		plugin = FairQueueName
	}
	r.PostFilter(ctx, nil, pod, kubeframework.NewNodeToStatus(nil, fwk.NewStatus(fwk.Unschedulable).WithPlugin(plugin)))
	return !status.IsRejected()
}
