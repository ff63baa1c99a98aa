package framework

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
)

const probeName = "Probe"

// probe is a plugin that hands each extension point to a test.
type probe struct {
	at         func(ctx context.Context, point string, state fwk.CycleState) *fwk.Status
	postFilter func(fwk.NodeToStatusReader)
	hint       func()
}

func (*probe) Name() string                                 { return probeName }
func (*probe) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (p *probe) PreFilter(ctx context.Context, state fwk.CycleState, _ *corev1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	return nil, p.at(ctx, "PreFilter", state)
}

func (p *probe) PostFilter(ctx context.Context, state fwk.CycleState, _ *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	p.at(ctx, "PostFilter", state)
	if p.postFilter != nil {
		p.postFilter(statuses)
	}
	return nil, fwk.NewStatus(fwk.Unschedulable)
}

func (p *probe) Reserve(ctx context.Context, state fwk.CycleState, _ *corev1.Pod, _ string) *fwk.Status {
	return p.at(ctx, "Reserve", state)
}

func (p *probe) Unreserve(ctx context.Context, state fwk.CycleState, _ *corev1.Pod, _ string) {
	p.at(ctx, "Unreserve", state)
}

func (p *probe) Permit(ctx context.Context, state fwk.CycleState, _ *corev1.Pod, _ string) (*fwk.Status, time.Duration) {
	return p.at(ctx, "Permit", state), time.Minute
}

func (p *probe) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{{
		Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add},
		QueueingHintFn: func(klog.Logger, *corev1.Pod, any, any) (fwk.QueueingHint, error) {
			if p.hint != nil {
				p.hint()
			}
			return fwk.Queue, nil
		},
	}}, nil
}

func allow(context.Context, string, fwk.CycleState) *fwk.Status { return nil }

func rejectAtPreFilter(_ context.Context, point string, _ fwk.CycleState) *fwk.Status {
	if point == "PreFilter" {
		return Reject(fwk.Unschedulable, "not now")
	}
	return nil
}

// rig is Kubernetes' scheduler with its default plugins and a probe, one node of one CPU, and one pod that needs it.
// The test runs each scheduling cycle itself.
type rig struct {
	*testing.T
	*scheduler.Scheduler
	client *fake.Clientset
	// binds has the result of each bind.
	binds chan error
}

func oneCPU() map[corev1.ResourceName]string {
	return map[corev1.ResourceName]string{corev1.ResourceCPU: "1", corev1.ResourcePods: "10"}
}

func newPod(name string) *corev1.Pod {
	return st.MakePod().Namespace("default").Name(name).UID(name).SchedulerName(corev1.DefaultSchedulerName).
		Req(map[corev1.ResourceName]string{corev1.ResourceCPU: "1"}).Obj()
}

func newRig(t *testing.T, p *probe, bindErr error) rig {
	r := rig{T: t, client: fake.NewClientset(st.MakeNode().Name("a").Capacity(oneCPU()).Obj(), newPod("pod")), binds: make(chan error, 10)}
	r.client.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		r.binds <- bindErr
		return action.GetSubresource() == "binding", nil, bindErr
	})
	defaults, err := latest.Default()
	r.must(err)
	enabled := &defaults.Profiles[0].Plugins.MultiPoint.Enabled
	*enabled = append([]config.Plugin{{Name: probeName}}, *enabled...)
	informers := scheduler.NewInformerFactory(r.client, 0)
	r.Scheduler, err = scheduler.New(t.Context(), r.client, informers, nil, func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithProfiles(defaults.Profiles...), scheduler.WithFrameworkOutOfTreeRegistry(frameworkruntime.Registry{
			probeName: func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return p, nil },
		}))
	r.must(err)
	informers.Start(t.Context().Done())
	informers.WaitForCacheSync(t.Context().Done())
	r.must(r.WaitForHandlersSync(t.Context()))
	return r
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) pod() *corev1.Pod {
	pod, err := r.client.CoreV1().Pods("default").Get(r.Context(), "pod", metav1.GetOptions{})
	r.must(err)
	return pod
}

func (r rig) profile() kubeframework.Framework { return r.Profiles[corev1.DefaultSchedulerName] }

func receive[T any](t *testing.T, values <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-values:
	case <-time.After(wait.ForeverTestTimeout):
		t.Fatal("nothing was received")
	}
	return value
}

func TestACycleHasOneIdentity(t *testing.T) {
	seen, ended := map[string][]CycleID{}, make(chan int, 1)
	var r rig
	r = newRig(t, &probe{at: func(ctx context.Context, point string, state fwk.CycleState) *fwk.Status {
		seen[point] = append(seen[point], CycleOf(ctx))
		if point == "PostFilter" {
			AfterCycle(ctx, func() { ended <- len(r.SchedulingQueue.UnschedulablePods()) })
		}
		if len(seen["PreFilter"]) == 1 {
			return rejectAtPreFilter(ctx, point, state)
		}
		return nil
	}}, nil)
	r.ScheduleOne(t.Context())
	if unschedulable := receive(t, ended); unschedulable != 1 {
		t.Error("the cycle ended before its pod was back in the queue")
	}
	r.profile().Activate(klog.Background(), NewPodSet(r.pod()))
	r.ScheduleOne(t.Context())
	first, second := seen["PreFilter"][0], seen["PreFilter"][1]
	if first == nil || first == second || seen["PostFilter"][0] != first || seen["Reserve"][0] != second || seen["Permit"][0] != second {
		t.Errorf("the extension points of two cycles saw %v", seen)
	}
}

func TestOnlyABindThatWasSentIsInDoubt(t *testing.T) {
	for name, permit := range map[string]*fwk.Status{"the bind fails": nil, "Permit rejects the pod": Reject(fwk.Unschedulable, "no")} {
		t.Run(name, func(t *testing.T) {
			type facts struct{ inDoubt, inCache bool }
			unreserved := make(chan facts, 1)
			var r rig
			r = newRig(t, &probe{at: func(ctx context.Context, point string, state fwk.CycleState) *fwk.Status {
				switch point {
				case "Reserve":
					ExpectBind(ctx, state)
				case "Permit":
					return permit
				case "Unreserve":
					assumed, _ := r.Cache.IsAssumedPod(newPod("pod"))
					unreserved <- facts{BindIsInDoubt(ctx, state), assumed}
				}
				return nil
			}}, errors.New("the response was lost"))
			r.ScheduleOne(t.Context())
			if got, want := receive(t, unreserved), (facts{inDoubt: permit == nil, inCache: true}); got != want {
				t.Errorf("at Unreserve, got %+v, want %+v", got, want)
			}
		})
	}
}

func TestWaitForRequeueOutlastsTheHints(t *testing.T) {
	inHint, returned := make(chan struct{}), make(chan struct{})
	var hintEnded atomic.Bool
	r := newRig(t, &probe{at: rejectAtPreFilter, hint: func() {
		close(inHint)
		// A barrier that does not hold is given time to return.
		select {
		case <-returned:
		case <-time.After(200 * time.Millisecond):
			hintEnded.Store(true)
		}
	}}, nil)
	r.ScheduleOne(t.Context())
	go r.SchedulingQueue.MoveAllToActiveOrBackoffQueue(klog.Background(), fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add}, nil, &corev1.Node{}, nil)
	receive(t, inHint)
	WaitForRequeue(t.Context(), r.profile())
	close(returned)
	if !hintEnded.Load() {
		t.Error("it returned while a hint was running")
	}
}

func TestPreFilterRejectionNamesOnlyAPreFilterPlugin(t *testing.T) {
	var got *fwk.Status
	postFilter := func(statuses fwk.NodeToStatusReader) { got = PreFilterRejection(statuses) }
	newRig(t, &probe{at: rejectAtPreFilter, postFilter: postFilter}, nil).ScheduleOne(t.Context())
	if got.Plugin() != probeName || got.Message() != "not now" {
		t.Errorf("after a rejection at PreFilter, got %v of plugin %q", got, got.Plugin())
	}
	r := newRig(t, &probe{at: allow, postFilter: postFilter}, nil)
	r.must(r.Cache.AddPod(klog.Background(), st.MakePod().UID("other").Node("a").Req(oneCPU()).Obj()))
	r.ScheduleOne(t.Context())
	if got.Plugin() != "" {
		t.Errorf("after a rejection at Filter, got %v of plugin %q", got, got.Plugin())
	}
}

func TestNominatedPodsAreCountedAndTheMessageIsParsed(t *testing.T) {
	r := newRig(t, &probe{at: allow}, nil)
	nominated, err := kubeframework.NewPodInfo(newPod("nominated"))
	r.must(err)
	AddNominatedPods(r.Scheduler, func(string) []fwk.PodInfo { return []fwk.PodInfo{nominated} })
	r.ScheduleOne(t.Context())
	const want = "0/1 nodes are available: 1 Insufficient cpu."
	if got := SchedulerMessage(r.pod()); got != want || !LacksCapacity(got) {
		t.Errorf("got %q from %v, want %q", got, r.pod().Status.Conditions, want)
	}
}

// closed is a view of a profile in which no node passes.
type closed struct{ kubeframework.Framework }

func (closed) RunFilterPluginsWithNominatedPods(context.Context, fwk.CycleState, *corev1.Pod, fwk.NodeInfo) *fwk.Status {
	return Reject(fwk.UnschedulableAndUnresolvable, "closed").WithPlugin(names.NodeUnschedulable)
}

func TestAViewAppliesToTheCycleAndToItsPlugins(t *testing.T) {
	var r rig
	var viewed kubeframework.Framework
	r = newRig(t, &probe{at: func(ctx context.Context, _ string, _ fwk.CycleState) *fwk.Status {
		viewed = Viewed(ctx, r.profile())
		return nil
	}}, nil)
	r.ScheduleOne(SetView(t.Context(), r.Scheduler, func(_ string, profile kubeframework.Framework) kubeframework.Framework { return closed{profile} }))
	if _, isView := viewed.(closed); !isView || !strings.Contains(SchedulerMessage(r.pod()), "1 closed") {
		t.Errorf("the plugin got a %T, and the pod has %v", viewed, r.pod().Status.Conditions)
	}
}

func TestOnLeadingWaitsForTheFirstCycle(t *testing.T) {
	r, led := newRig(t, &probe{at: allow}, nil), make(chan struct{})
	OnLeading(r.Scheduler, func() { close(led) })
	r.ScheduleOne(t.Context())
	receive(t, led)
}

func TestAHandleIsItsProfile(t *testing.T) {
	handle := fwk.Handle(newRig(t, &probe{at: allow}, nil).profile())
	if profile, err := ProfileOf(handle); err != nil || SchedulerOf(handle) != fwk.Handle(profile) {
		t.Errorf("got %v, %v", profile, err)
	}
}

// waitObserver tells when the binding cycle begins to wait at Permit. By then it has written any nomination.
type waitObserver struct {
	kubeframework.Framework
	waits chan struct{}
}

func (o waitObserver) WaitOnPermit(ctx context.Context, pod *corev1.Pod) *fwk.Status {
	close(o.waits)
	return o.Framework.WaitOnPermit(ctx, pod)
}

func TestStreamlinePermitSavesTheNominationAndSeesTheBind(t *testing.T) {
	for _, streamline := range []bool{false, true} {
		r := newRig(t, &probe{at: func(_ context.Context, point string, _ fwk.CycleState) *fwk.Status {
			if point == "Permit" {
				return fwk.NewStatus(fwk.Wait)
			}
			return nil
		}}, nil)
		var sawBind atomic.Bool
		observer := waitObserver{r.profile(), make(chan struct{})}
		r.Profiles[corev1.DefaultSchedulerName] = observer
		if streamline {
			StreamlinePermit(r.Profiles, probeName, func(*corev1.Pod) bool { return !sawBind.Swap(true) })
		}
		r.ScheduleOne(t.Context())
		receive(t, observer.waits)
		nominated := r.pod().Status.NominatedNodeName != ""
		r.profile().GetWaitingPod("pod").Allow(probeName)
		r.must(receive(t, r.binds))
		if nominated == streamline || sawBind.Load() != streamline {
			t.Errorf("streamlined: %t, nominated: %t, saw the bind: %t", streamline, nominated, sawBind.Load())
		}
	}
}

// listed is a handle whose snapshot tells when it is read.
type listed struct {
	fwk.Handle
	fwk.SharedLister
	read *atomic.Bool
}

func (l listed) SnapshotSharedLister() fwk.SharedLister { return l }

func (l listed) NodeInfos() fwk.NodeInfoLister {
	l.read.Store(true)
	return l.SharedLister.NodeInfos()
}

func TestAReplacedSpreadPluginRunsInTheProfile(t *testing.T) {
	r := newRig(t, &probe{at: allow}, nil)
	handle := listed{r.profile(), r.profile().SnapshotSharedLister(), &atomic.Bool{}}
	other, err := podtopologyspread.New(t.Context(), &config.PodTopologySpreadArgs{DefaultingType: config.ListDefaulting}, handle, feature.Features{})
	r.must(err)
	r.must(ReplaceSpreadPlugin(r.profile(), other.(*podtopologyspread.PodTopologySpread)))
	r.must(r.profile().RunPreScorePlugins(t.Context(), kubeframework.NewCycleState(), r.pod(), nil).AsError())
	if !handle.read.Load() {
		t.Error("PreScore did not read the other instance's snapshot")
	}
}
