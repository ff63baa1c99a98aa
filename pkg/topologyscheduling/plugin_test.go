package topologyscheduling

import (
	"context"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	policyfake "github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned/fake"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

var epoch = time.Unix(1_000_000, 0)

// profile is a real framework with our plugin and NodeUnschedulable, on a clock that the test moves.
type profile struct {
	testing.TB
	kubeframework.Framework
	plugin   *TopologyScheduling
	client   *fake.Clientset
	cache    schedulercache.Cache
	snapshot *schedulercache.Snapshot
	clock    *clocktesting.FakeClock
}

func newProfile(t testing.TB, policy pt.PolicyBuilder, rs *appsv1.ReplicaSet, nodes ...*corev1.Node) *profile {
	ctx := klog.NewContext(t.Context(), quiet)
	p := &profile{TB: t, cache: schedulercache.New(ctx, nil, false), snapshot: schedulercache.NewEmptySnapshot(), clock: clocktesting.NewFakeClock(epoch)}
	for _, node := range nodes {
		p.cache.AddNode(quiet, node)
	}
	registry := plugins.NewInTreeRegistry()
	registry[Name] = func(ctx context.Context, _ runtime.Object, handle fwk.Handle) (_ fwk.Plugin, err error) {
		p.plugin, err = NewWithClient(ctx, handle, policyfake.NewSimpleClientset(policy.Obj()), p.clock)
		return p.plugin, err
	}
	enabled := []config.Plugin{{Name: names.PrioritySort}, {Name: names.NodeUnschedulable}, {Name: Name}, {Name: names.DefaultBinder}}
	p.client = fake.NewClientset(rs)
	factory, pods := informers.NewSharedInformerFactory(p.client, 0), queue.NewTestQueue(ctx, nil)
	var err error
	p.Framework, err = frameworkruntime.NewFramework(ctx, registry,
		&config.KubeSchedulerProfile{Plugins: &config.Plugins{MultiPoint: config.PluginSet{Enabled: enabled}}},
		frameworkruntime.WithInformerFactory(factory), frameworkruntime.WithSnapshotSharedLister(p.snapshot),
		frameworkruntime.WithClientSet(p.client), frameworkruntime.WithPodNominator(pods), frameworkruntime.WithPodActivator(pods))
	p.must(err)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return p
}

func (p *profile) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// newPod returns a pod that was created now.
func (p *profile) newPod(name string, rs *appsv1.ReplicaSet) *corev1.Pod {
	pod := pt.Pod(name, "", rs)
	pod.CreationTimestamp = metav1.NewTime(p.clock.Now())
	p.must(p.SharedInformerFactory().Core().V1().Pods().Informer().GetStore().Add(pod))
	return pod
}

// try filters every node, as for a nominated one. It returns those that pass, or else all the reasons.
func (p *profile) try(pod *corev1.Pod) string {
	p.must(p.cache.UpdateSnapshot(quiet, p.snapshot))
	state := kubeframework.NewCycleState()
	if _, status, _ := p.RunPreFilterPlugins(p.Context(), state, pod); !status.IsSuccess() {
		return status.Message()
	}
	infos, err := p.snapshot.List()
	p.must(err)
	passed, reasons := sets.New[string](), sets.New[string]()
	for _, info := range infos {
		if status := p.RunFilterPlugins(p.Context(), state, pod, info); status.IsSuccess() {
			passed.Insert(info.Node().Name)
		} else {
			reasons.Insert(status.Message())
		}
	}
	if passed.Len() > 0 {
		return strings.Join(sets.List(passed), ",")
	}
	_, status := p.RunPostFilterPlugins(p.Context(), state, pod, kubeframework.NewDefaultNodeToStatus())
	return strings.Join(sets.List(reasons.Insert(status.Reasons()...)), " + ")
}

func (p *profile) expect(pod *corev1.Pod, want string) {
	p.Helper()
	if got := p.try(pod); got != want {
		p.Fatalf("pod %s: got %q, want %q", pod.Name, got, want)
	}
}

func (p *profile) await(pod *corev1.Pod, want string) {
	p.Helper()
	p.must(wait.PollUntilContextTimeout(p.Context(), 10*time.Millisecond, wait.ForeverTestTimeout, true, func(context.Context) (bool, error) { return p.try(pod) == want, nil }))
}

func (p *profile) place(pod *corev1.Pod, node string) {
	p.Helper()
	p.expect(pod, node)
	pod = pod.DeepCopy()
	pod.Spec.NodeName = node
	p.must(p.cache.AssumePod(quiet, pod))
}

func cordoned(zone string) *corev1.Node {
	node := pt.Node(zone)
	node.Spec.Unschedulable = true
	return node
}

const unschedulable = "node(s) were unschedulable"

func TestTheFallbackWaitIsOncePerOutage(t *testing.T) {
	rs := pt.Revision("web", 1, 0)
	p := newProfile(t, pt.Policy("web", "0/0").Weights("1/0").Fallback(time.Minute, "b"), rs, cordoned("a"), pt.Node("b"))
	waits := func(pod *corev1.Pod, shape string) {
		t.Helper()
		p.expect(pod, unschedulable+" + policy web: zone a has "+shape+"; falls back after 1m0s")
	}
	first := p.newPod("first", rs)
	waits(first, "0 of 1 (b 0/0)")
	p.clock.Step(59 * time.Second)
	second := p.newPod("second", rs)
	waits(second, "0 of 2 (b 0/0)")

	// The oldest pod's wait counts for all once it has fallen back, which shows that it could run.
	p.clock.Step(time.Second)
	waits(second, "0 of 2 (b 0/0)")
	p.place(first, "b")
	p.place(second, "b")
	p.clock.Step(placement.OutageMemory)
	p.place(p.newPod("third", rs), "b")

	p.clock.Step(placement.OutageMemory + time.Second)
	waits(p.newPod("much-later", rs), "0 of 4 (b 3/0)")
}

func TestAnOutageEndsWhenItsDomainIsOnTarget(t *testing.T) {
	rs := pt.Revision("web", 1, 0)
	p := newProfile(t, pt.Policy("web", "1/0").Weights("0/1").Fallback(time.Minute), rs, cordoned("a"), pt.Node("b"))
	first := p.newPod("first", rs)
	p.clock.Step(time.Minute + time.Second)
	p.place(first, "b")
	p.cache.UpdateNode(quiet, cordoned("a"), pt.Node("a"))
	second := p.newPod("second", rs)
	p.expect(second, "a")
	p.cache.UpdateNode(quiet, pt.Node("a"), cordoned("a"))
	p.expect(second, unschedulable+" + policy web: zone a has 0 of 1 (b 1/1); falls back after 1m0s")
}

func TestAPodWaitsBrieflyForItsReplicaSet(t *testing.T) {
	p := newProfile(t, pt.Policy("web", "1"), pt.Revision("web", 1, 1), pt.Node("a"))
	pod := p.newPod("early", pt.Revision("web", 2, 1))
	p.expect(pod, "policy web: waiting to see ReplicaSet web-2")
	p.clock.Step(placementcache.OwnerLag)
	// The cycle only starts the request that finds the ReplicaSet gone.
	p.expect(pod, "policy web: waiting to see ReplicaSet web-2")
	p.await(pod, "a")
}

func TestASlotStaysTakenWhileItsBindIsInDoubt(t *testing.T) {
	rs := pt.Revision("web", 1, 2)
	p := newProfile(t, pt.Policy("web", "1/1"), rs, pt.Node("a"), pt.Node("b"))
	answer := make(chan struct{})
	p.client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
		<-answer
		return true, &corev1.PodList{}, nil
	})
	first, second, state := p.newPod("first", rs), p.newPod("second", rs), kubeframework.NewCycleState()
	p.expect(first, "a")
	schedulingCycle, end := context.WithCancel(t.Context())
	defer end()
	p.RunPreFilterPlugins(schedulingCycle, state, first)
	p.must(p.plugin.Reserve(schedulingCycle, state, first, "a").AsError())
	p.plugin.Unreserve(t.Context(), state, first, "a") // It must return although the API server does not answer.
	p.expect(second, "b")
	p.expect(first, "waiting to learn whether the pod's last bind was stored")
	close(answer)
	p.await(second, "a")
}

func TestABindInDoubtHoldsNoSlotForAPodThatHasEnded(t *testing.T) {
	rs := pt.Revision("web", 1, 2)
	for name, steps := range map[string]string{
		"deleted before the bind fails": "delete hold",
		"deleted afterwards":            "hold delete",
		"bound after all, and deleted":  "hold bind delete",
		"terminating":                   "hold bind terminate",
		"replaced under its name":       "hold replace",
	} {
		t.Run(name, func(t *testing.T) {
			p := newProfile(t, pt.Policy("web", "1/1"), rs, pt.Node("a"), pt.Node("b"))
			pod, store := p.newPod("first", rs), p.SharedInformerFactory().Core().V1().Pods().Informer().GetStore()
			p.expect(pod, "a")
			update := func(edit func(*corev1.Pod)) {
				before := pod
				pod = pod.DeepCopy()
				edit(pod)
				p.must(store.Update(pod))
				p.plugin.pods.Observe(before, pod, epoch)
			}
			for step := range strings.FieldsSeq(steps) {
				switch step {
				case "hold":
					p.plugin.pods.HoldSlot(pod, pt.Node("a"), p.plugin.podLister, epoch)
				case "bind":
					update(func(pod *corev1.Pod) { pod.Spec.NodeName = "a" })
				case "terminate":
					update(func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{} })
				case "replace":
					update(func(pod *corev1.Pod) { pod.UID = "another" })
				case "delete":
					p.must(store.Delete(pod))
					p.plugin.pods.Observe(pod, nil, epoch)
				}
			}
			p.expect(p.newPod("second", rs), "a")
		})
	}
}

func TestOnlyTheFirstPodsOfANewWorkloadAreGated(t *testing.T) {
	for ready, gated := range map[int32]bool{0: true, 1: false} {
		rs := pt.Revision("web", 1, 1)
		rs.Status.ReadyReplicas = ready
		p := newProfile(t, pt.Policy("web", "1"), rs)
		if status := p.plugin.PreEnqueue(t.Context(), p.newPod("first", rs)); status.IsRejected() != gated {
			t.Errorf("a pod of a workload with %d Ready: got %v, want gated: %t", ready, status, gated)
		}
	}
}

func TestTheReasonIsGivenWhenOtherFiltersRejectFirst(t *testing.T) {
	rs := pt.Revision("web", 1, 1)
	p := newProfile(t, pt.Policy("web", "1"), rs, cordoned("a"), cordoned("b"))
	p.expect(p.newPod("pod", rs), unschedulable+" + policy web: zone a has 0 of 1")
}

func TestAnInvalidPolicyHoldsOnlyItsOwnPods(t *testing.T) {
	rs := pt.Revision("web", 1, 1)
	invalid := pt.Policy("web", "1")
	invalid.Spec.DeployPlacement[0].NodeSelector = pt.Selector("100%", "x")
	p := newProfile(t, invalid, rs, pt.Node("a"), pt.Node("b"))
	if got := p.try(p.newPod("member", rs)); !strings.HasPrefix(got, "policy web is invalid: spec.deployPlacement[0]") || strings.Contains(got, "%") {
		t.Errorf("got %q, want the cause, in a text that is safe as a format string", got)
	}
	other := pt.Pod("other", "", nil)
	other.Labels = nil
	p.expect(other, "a,b")
}

func TestOnlyIgnoredPodsAreSigned(t *testing.T) {
	p := newProfile(t, pt.Policy("web", "1"), pt.Revision("web", 1, 1))
	p.must(p.plugin.policies.WaitForPolicies(t.Context()))
	for _, tc := range []struct {
		labels map[string]string
		signed bool
	}{{nil, true}, {map[string]string{"app": "web"}, false}, {map[string]string{v1alpha1.PolicyLabel: "missing"}, false}} {
		pod := pt.Pod("pod", "", nil)
		pod.Labels = tc.labels
		if _, status := p.plugin.SignPod(t.Context(), pod); status.IsSuccess() != tc.signed {
			t.Errorf("labels %v: got %v, want signed: %t", tc.labels, status, tc.signed)
		}
	}
}

// BenchmarkPreFilter shows that the cost per pod follows the number of nodes and not of pods.
// Every pod is a matching pod, and one is added between iterations.
