package batch

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestMain(m *testing.M) { pt.Main(m) }

func cpus(count int) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(int64(count), resource.DecimalSI)}
}

func member(name, group, node string, cpu int) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Generation: int64(cpu), Annotations: map[string]string{volcano.KubeGroupNameAnnotationKey: group}},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpus(cpu)}}}},
	}
}

func podGroup(name, queue string, minMember, minCPU int, phase volcano.PodGroupPhase) *PodGroup {
	return FromVolcano(&volcano.PodGroup{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       volcano.PodGroupSpec{Queue: queue, MinMember: int32(minMember), MinResources: new(cpus(minCPU))}, Status: volcano.PodGroupStatus{Phase: phase},
	})
}

func (r *Index) add(groups ...*PodGroup) {
	for _, spec := range groups {
		r.SetPodGroup(spec.Key, spec)
	}
}

func (r *Index) named(name string) *Group { return r.Group(Key{Volcano, "", name}) }

// totals are all that an index keeps up event by event.
func (r *Index) totals() map[string]string {
	totals := map[string]string{"used": fmt.Sprint(r.used)}
	for key, g := range r.groups {
		totals["group "+key.Name] = fmt.Sprint(g.counts, g.Allocated, g.Wanted, g.priorities, len(g.members))
	}
	for name, q := range r.queues {
		totals["queue "+name] = fmt.Sprint(q.Allocated, q.Wanted, q.Reserved, len(q.groups))
	}
	return totals
}

func TestTotalsMatchARecount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, pods, specs, assumed := NewIndex(), map[string]*corev1.Pod{}, map[string]*PodGroup{}, map[string]bool{}
		podName, groupName := rapid.SampledFrom([]string{"p", "q", "r", "s"}), rapid.SampledFrom([]string{"g", "h"})
		t.Repeat(map[string]func(*rapid.T){
			"set a pod": func(t *rapid.T) {
				name := podName.Draw(t, "pod")
				pod := member(name, rapid.SampledFrom([]string{"g", "h", ""}).Draw(t, "group"), rapid.SampledFrom([]string{"", "n"}).Draw(t, "node"), rapid.IntRange(1, 3).Draw(t, "cpu"))
				pod.Status.Phase = rapid.SampledFrom([]corev1.PodPhase{corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed}).Draw(t, "phase")
				if rapid.Bool().Draw(t, "terminating") {
					pod.DeletionTimestamp = &metav1.Time{}
				}
				r.SetPod(pods[name], pod)
				assumed[name] = assumed[name] && pod.Spec.NodeName == "" && maps.Equal(pod.Annotations, pods[name].Annotations)
				pods[name] = pod
			},
			"delete a pod": func(t *rapid.T) {
				name := podName.Draw(t, "pod")
				r.SetPod(pods[name], nil)
				delete(pods, name)
				delete(assumed, name)
			},
			"assume a pod or forget it": func(t *rapid.T) {
				if pod := pods[podName.Draw(t, "pod")]; pod != nil && pod.Spec.NodeName == "" {
					assumed[pod.Name] = !assumed[pod.Name]
					r.Assume(pod, assumed[pod.Name])
				}
			},
			"set a group": func(t *rapid.T) {
				name, phase := groupName.Draw(t, "group"), rapid.SampledFrom([]volcano.PodGroupPhase{volcano.PodGroupPending, volcano.PodGroupInqueue}).Draw(t, "phase")
				specs[name] = podGroup(name, rapid.SampledFrom([]string{"a", "b"}).Draw(t, "queue"), 2, rapid.IntRange(0, 5).Draw(t, "minimum"), phase)
				r.add(specs[name])
			},
			"delete a group": func(t *rapid.T) {
				name := groupName.Draw(t, "group")
				r.SetPodGroup(Key{Volcano, "", name}, nil)
				delete(specs, name)
			},
			"": func(t *rapid.T) {
				fresh := NewIndex()
				for name, pod := range pods {
					fresh.SetPod(nil, pod)
					fresh.Assume(pod, assumed[name])
				}
				fresh.add(slices.Collect(maps.Values(specs))...)
				if diff := cmp.Diff(fresh.totals(), r.totals()); diff != "" {
					t.Fatal(diff)
				}
			},
		})
	})
}

func TestASucceededPodCountsOnceInAnyOrder(t *testing.T) {
	running := member("p", "g", "n", 1)
	done := running.DeepCopy()
	done.Status.Phase = corev1.PodSucceeded
	for _, order := range []string{"seen left done", "seen done left", "done seen left"} {
		r := NewIndex()
		steps := map[string]func(){"seen": func() { r.SetPod(nil, running) }, "left": func() { r.SetPod(running, nil) }, "done": func() { r.SetSucceededPod(nil, done) }}
		for step := range strings.FieldsSeq(order) {
			steps[step]()
			if r.named("g") != nil && r.named("g").Spare() > 1 {
				t.Errorf("%s: it counts twice after %s", order, step)
			}
		}
		if g := r.named("g"); g.Count(Succeeded) != 1 || len(g.Allocated) > 0 {
			t.Errorf("%s: %v", order, r.totals())
		}
	}
}

func TestOrderWithinAQueue(t *testing.T) {
	r := NewIndex()
	r.SetQueue("q", &volcano.Queue{Spec: volcano.QueueSpec{Weight: 1}})
	r.SetNode(nil, &corev1.Node{Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100"), corev1.ResourcePods: resource.MustParse("1000")}}})
	r.SetPriorityClass("high", new(int32(5)))
	want := []string{"z-urgent", "y-short", "x-new", "w-light", "a-heavy", "b-heavy"}
	for i, g := range []struct{ minMember, heldCPU int }{{1, 50}, {2, 9}, {2, 0}, {1, 1}, {1, 2}, {1, 2}} {
		spec := podGroup(want[i], "q", g.minMember, 0, volcano.PodGroupInqueue)
		if i == 0 {
			spec.PriorityClass = "high"
		}
		r.add(spec)
		r.SetPod(nil, member(want[i]+"-waiting", want[i], "", 1))
		if g.heldCPU > 0 {
			r.SetPod(nil, member(want[i]+"-bound", want[i], "n", g.heldCPU))
		}
	}
	got := slices.SortedFunc(slices.Values(slices.Sorted(slices.Values(want))), func(a, b string) int {
		return r.SortKeyOf(r.named(a), r.ShareRatios()).Compare(r.SortKeyOf(r.named(b), r.ShareRatios()))
	})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOfEquallyFullQueuesTheHeavierGoesFirstUnlessBothAreEmpty(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		light := rapid.IntRange(1, 9).Draw(t, "light")
		heavy, rounds := light+rapid.IntRange(1, 9).Draw(t, "more"), rapid.IntRange(0, 40).Draw(t, "rounds")
		r, size := NewIndex(), (light+heavy)*rounds+rapid.IntRange(1, 50).Draw(t, "free")
		allocatable := cpus(size)
		allocatable[corev1.ResourcePods] = resource.MustParse("1000")
		r.SetNode(nil, &corev1.Node{Status: corev1.NodeStatus{Allocatable: allocatable}})
		for name, weight := range map[string]int{"a-light": light, "b-heavy": heavy} {
			r.SetQueue(name, &volcano.Queue{Spec: volcano.QueueSpec{Weight: int32(weight)}})
			r.add(podGroup(name, name, 1, 0, volcano.PodGroupInqueue))
			r.SetPod(nil, member(name+"-waiting", name, "", size))
			if rounds > 0 {
				r.SetPod(nil, member(name+"-bound", name, "n", weight*rounds))
			}
		}
		shareRatio := r.ShareRatios()
		if order := r.SortKeyOf(r.named("b-heavy"), shareRatio).Compare(r.SortKeyOf(r.named("a-light"), shareRatio)); (order < 0) != (rounds > 0) {
			t.Fatalf("the heavy queue compares as %d, at %v against %v", order, shareRatio[r.Queue("b-heavy")], shareRatio[r.Queue("a-light")])
		}
	})
}

// Whatever arrives, admitted groups can all have their minResources, and no pod takes the queue past its capability.
func TestAQueueKeepsItsPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, capability := NewIndex(), rapid.IntRange(1, 12).Draw(t, "capability")
		r.SetQueue("q", &volcano.Queue{Spec: volcano.QueueSpec{Weight: 1, Capability: cpus(capability)}})
		for i := range 30 {
			name := fmt.Sprint("g", rapid.IntRange(0, 4).Draw(t, "group"))
			if r.named(name) == nil {
				r.add(podGroup(name, "q", 1, rapid.IntRange(0, 6).Draw(t, "minimum"), ""))
			}
			r.Admit(r.Queue("q"))
			g, pod := r.named(name), member(fmt.Sprint("p", i), name, "", 1)
			r.SetPod(nil, pod)
			reservedFor := g.Admitted() && g.unused()[corev1.ResourceCPU] > 0
			if rejection := r.WhyNotPlace(g, pod); rejection == "" {
				r.Assume(pod, true)
			} else if reservedFor {
				t.Fatalf("a pod within its group's minResources is rejected: %s", rejection)
			}
			if held := r.Queue("q").Allocated[corev1.ResourceCPU]; held > int64(capability)*1000 {
				t.Fatalf("the queue holds %dm", held)
			}
		}
	})
}

// The controller admits a group before it hears of binds that are under way, and a capability can be lowered. So a queue can have promised too much.
func TestAGangBoundInPartYieldsToNobody(t *testing.T) {
	for name, rival := range map[string]*PodGroup{
		"a promise":               podGroup("rival", "q", 1, 6, volcano.PodGroupInqueue),
		"a gang of more priority": podGroup("rival", "q", 1, 0, volcano.PodGroupInqueue),
	} {
		r := NewIndex()
		r.SetQueue("q", &volcano.Queue{Spec: volcano.QueueSpec{Weight: 1, Capability: cpus(6)}})
		r.SetNode(nil, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}, Status: corev1.NodeStatus{Allocatable: cpus(100)}})
		r.SetPriorityClass("high", new(int32(5)))
		rival.PriorityClass = "high"
		r.add(rival, podGroup("short", "q", 2, 0, volcano.PodGroupInqueue), podGroup("new", "q", 1, 0, volcano.PodGroupInqueue))
		missing, fresh := member("missing", "short", "", 2), member("fresh", "new", "", 2)
		for _, pod := range []*corev1.Pod{member("left", "short", "n", 2), missing, fresh, member("large", "rival", "", 6)} {
			r.SetPod(nil, pod)
		}
		if rejection := r.WhyNotPlace(r.named("short"), missing); rejection != "" {
			t.Errorf("beside %s, the gang cannot be completed: %s", name, rejection)
		}
		if r.WhyNotPlace(r.named("new"), fresh) == "" {
			t.Errorf("beside %s, new work is let in", name)
		}
	}
}

func TestAStreamOfMembersDoesNotGrowPastAGang(t *testing.T) {
	r := NewIndex()
	r.add(podGroup("stream", "q", 1, 0, volcano.PodGroupRunning), podGroup("gang", "q", 1, 0, volcano.PodGroupInqueue))
	older, waiting, younger := member("older", "stream", "n", 1), member("waiting", "gang", "", 1), member("younger", "stream", "n", 1)
	for i, pod := range []*corev1.Pod{older, waiting, younger} {
		pod.CreationTimestamp = metav1.Unix(int64(i), 0)
	}
	r.SetPod(nil, waiting)
	for i, step := range []struct {
		before, after *corev1.Pod
		want          bool
	}{{nil, older, true}, {nil, younger, false}, {older, nil, false}} {
		r.SetPod(step.before, step.after)
		if r.named("stream").MayGrowPast(r.named("gang"), OccupiesNode) != step.want {
			t.Errorf("after step %d, want %t", i, step.want)
		}
	}
}

func TestAWeightOfZeroIsNamed(t *testing.T) {
	r := NewIndex()
	r.SetQueue("q", &volcano.Queue{})
	r.add(podGroup("g", "q", 1, 0, volcano.PodGroupInqueue))
	pod := member("p", "g", "", 1)
	r.SetPod(nil, pod)
	if !strings.Contains(r.WhyNotPlace(r.named("g"), pod), "queue q has a weight of 0") || len(r.ShareRatios()) > 0 {
		t.Errorf("the rejection is %q, and the shares %v", r.WhyNotPlace(r.named("g"), pod), r.ShareRatios())
	}
}

func TestAQuotasKeysAreNoMissingResources(t *testing.T) {
	for name, admitted := range map[corev1.ResourceName]int{
		"count/pods": 1, "requests.cpu": 1, "requests.example.com/gpu": 1, "limits.example.com/gpu": 1, "example.com/gpu": 2,
	} {
		r := NewIndex()
		r.SetNode(nil, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}, Status: corev1.NodeStatus{Allocatable: cpus(100)}})
		r.SetQueue("q", &volcano.Queue{Spec: volcano.QueueSpec{Weight: 1, Capability: cpus(4)}})
		for _, group := range []*PodGroup{podGroup("a", "q", 1, 4, ""), podGroup("b", "q", 1, 4, "")} {
			group.MinResources[name] = 1
			r.add(group)
		}
		if got := len(r.Admit(r.Queue("q"))); got != admitted {
			t.Errorf("with %s, %d groups are admitted, want %d", name, got, admitted)
		}
	}
}
