package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

func TestTheJudgeFailsAPodThatStaysGated(t *testing.T) {
	j := newJudge()
	j.podChanged("web", &corev1.Pod{Spec: corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: "ours"}}}})
	if j.stillGated() == nil {
		t.Error("a gated pod passes")
	}
	j.podChanged("web", &corev1.Pod{})
	if err := j.stillGated(); err != nil {
		t.Error(err)
	}
}

func TestTheJudgeFailsTheReplacementOfABoundPod(t *testing.T) {
	j := newJudge()
	j.nodeChanged("node", &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelTopologyZone: "a"}}})
	j.app("").sizes.set(1)
	j.policy("").shapes.set(shape{replicas: [zoneCount]int{1}})
	j.podChanged("web", &corev1.Pod{})
	j.noteReplacement("web")
	if err := j.result(); err != nil {
		t.Errorf("replacing a pod that has no node fails: %v", err)
	}
	j.podChanged("web", &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node"}})
	if err := j.result(); err == nil || !strings.Contains(err.Error(), "has removed the bound pods [web]") {
		t.Errorf("got %v", err)
	}
}

// history writes what etcd would show of one Deployment. Its nodes are named after their zones.
type history struct {
	*judge
	time     time.Time
	size     int
	maxSurge string
	// shared names the policy that the Deployment shares, if any.
	shared string
}

// newHistory has the Ready pods old-1, old-2 and old-3 in zone a, a maxSurge of 1, and a policy that wants them in b.
func newHistory() *history {
	h := &history{judge: newJudge(), time: time.Now(), size: 3, maxSurge: "1"}
	h.now = func() time.Time { return h.time }
	for _, zone := range []string{"a", "b"} {
		h.nodeChanged(zone, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelTopologyZone: zone}}})
	}
	h.scale(3).wants(3, 0).start("old-1", "a").start("old-2", "a").start("old-3", "a")
	return h.wants(0, 3).pause()
}

func (h *history) pause() *history {
	h.forget()
	return h
}

func (h *history) wait(d time.Duration) *history {
	h.time = h.time.Add(d)
	return h
}

func (h *history) fault() *history {
	_ = h.during(func() error { return nil })
	return h
}

func (h *history) wants(a, b int) *history {
	h.policy("web").shapes.set(shape{replicas: [zoneCount]int{a, b}})
	return h
}

func (h *history) scale(size int) *history {
	h.size = size
	return h.allow(h.maxSurge).scaleReplicaSet(size)
}

func (h *history) scaleReplicaSet(size int) *history {
	h.replicaSetChanged("web-1", size)
	return h
}

func (h *history) allow(maxSurge string) *history {
	h.maxSurge = maxSurge
	h.deploymentChanged(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(h.size)), Strategy: strategy(maxSurge), ProgressDeadlineSeconds: new(int32(60)),
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{sharedLabel: h.shared}}},
	}})
	return h
}

func (h *history) edit(name string, edit func(*corev1.Pod)) *history {
	pod := h.pods[name].DeepCopy()
	edit(pod)
	h.podChanged(name, pod)
	return h
}

func (h *history) create(name string) *history {
	h.podChanged(name, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, GenerateName: "web-1-", Labels: map[string]string{"app": "web"}}})
	return h
}

func (h *history) bind(name, node string) *history {
	return h.edit(name, func(pod *corev1.Pod) { pod.Spec.NodeName = node })
}

func (h *history) setReady(name string, status corev1.ConditionStatus) *history {
	return h.edit(name, func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status}}
	})
}

func (h *history) start(name, node string) *history {
	return h.create(name).bind(name, node).setReady(name, corev1.ConditionTrue)
}

func (h *history) release(name string) *history {
	return h.edit(name, func(pod *corev1.Pod) {
		pod.Labels[v1alpha1.ReleasedLabel] = "true"
		pod.Annotations = map[string]string{v1alpha1.ReleaseAnnotation: fmt.Sprintf(`{"replicas": %d}`, h.size)}
	})
}

func (h *history) restore(name string) *history {
	return h.edit(name, func(pod *corev1.Pod) { delete(pod.Labels, v1alpha1.ReleasedLabel) })
}

func (h *history) evict(name string) *history {
	h.granted.Insert(name)
	return h.edit(name, func(pod *corev1.Pod) {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Reason: "EvictionByEvictionAPI"})
	}).remove(name)
}

func (h *history) remove(name string) *history {
	h.edit(name, func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) })
	h.podChanged(name, nil)
	return h
}

func (h *history) lose(node string) *history {
	h.nodeChanged(node, nil)
	return h
}

func TestTheJudgeOfSurges(t *testing.T) {
	const (
		early, unreleased, scaledIn = "before its replacement was Ready", "evicted while Ready and not released", "removed after an undo"
		late, tooMany               = "after its deadline", "its maxSurge allows"
	)
	surging := func() *history { return newHistory().release("old-1") }
	oneLost := func() *history {
		return newHistory().scale(4).start("lost", "b").pause().release("old-1").restore("old-1").lose("b").remove("lost")
	}
	for _, test := range []struct {
		name    string
		history *history
		want    string
	}{
		{"a whole surge", surging().start("new", "b").evict("old-1"), ""},
		{"no replacement", surging().evict("old-1"), early},
		{"the replacement is not Ready", surging().create("new").bind("new", "b").evict("old-1"), early},
		{"one replacement for two pods", newHistory().allow("2").release("old-1").release("old-2").start("new", "b").evict("old-1"), early},
		{"the replacement is lost after it was Ready", surging().start("new", "b").lose("b").remove("new").evict("old-1"), ""},
		{"a scale-in needs no replacement", surging().scale(2).evict("old-1"), ""},
		{"nor does a rollout", surging().scaleReplicaSet(2).evict("old-1"), ""},
		{"a size from before the move is no excuse", newHistory().scale(2).scale(4).start("new", "b").release("old-1").evict("old-1"), early},
		{"a pod was broken before the move", newHistory().setReady("old-3", corev1.ConditionFalse).release("old-1").start("new", "b").evict("old-1"), ""},

		{"a Ready pod is evicted first", newHistory().evict("old-1"), unreleased},
		{"a pod that is not Ready is evicted first", newHistory().setReady("old-1", corev1.ConditionFalse).evict("old-1"), ""},
		{"Recreate is evicted first", newHistory().allow("Recreate").pause().evict("old-1"), ""},
		{"maxSurge has just been 0", newHistory().allow("0").allow("1").evict("old-1"), ""},
		{"maxSurge was 0 before the pause", newHistory().allow("0").allow("1").pause().evict("old-1"), unreleased},

		{"an undo drops the replacement", surging().create("new").restore("old-1").remove("new"), ""},
		{"an undo drops a spare Ready pod", surging().start("new", "b").restore("old-1").remove("old-2"), ""},
		{"an undo drops a needed pod", surging().create("new").restore("old-1").remove("old-1"), scaledIn},
		{"an undo and a scale-in", surging().create("new").scale(2).restore("old-1").remove("new").remove("old-1"), ""},
		{"a scale-in keeps a pod that has just gone", oneLost().scale(1).remove("old-1").remove("old-2").remove("old-3"), ""},
		{"a scale-in long after a loss", oneLost().scale(1).wait(time.Minute).remove("old-1").remove("old-2").remove("old-3"), scaledIn},
		{"a loss excuses no further pod", oneLost().remove("old-1").remove("old-2"), scaledIn},
		{"an undo and a lost node", surging().create("new").restore("old-1").lose("a").remove("old-1"), ""},

		{"released until the controller's sweep", surging().wait(80 * time.Second).restore("old-1"), ""},
		{"still released", surging().wait(100 * time.Second), late},
		{"given back late", surging().wait(100 * time.Second).restore("old-1"), late},
		{"late after a fault", surging().wait(time.Minute).fault().wait(100 * time.Second), ""},
		{"still released long after a fault", surging().wait(time.Minute).fault().wait(2 * time.Minute), late},

		{"more than maxSurge", surging().release("old-2"), tooMany},
		{"a percentage is rounded up", newHistory().allow("50%").pause().release("old-1").release("old-2"), ""},
		{"Recreate is released", newHistory().allow("Recreate").pause().release("old-1"), tooMany},

		{"a release without cause", newHistory().wants(3, 0).pause().release("old-1"), "released without cause"},
		{"two releases for one cause", newHistory().allow("2").wants(2, 1).pause().release("old-1").release("old-2"), "released without cause"},
		{"a released pod holds no slot", newHistory().wants(3, 0).release("old-1").start("new", "a"), ""},
		{"a released pod does not raise the size", newHistory().wants(2, 1).pause().release("old-1").start("new", "a"), "bound against its policy"},
		{"a slot was given before the undo", newHistory().wants(2, 1).wants(1, 0).release("old-1").create("new").restore("old-1").bind("new", "a"), ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			if err := test.history.result(); (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestTheJudgeFailsAReleasedPodInAPause(t *testing.T) {
	h := newHistory().release("old-1")
	if h.stillReleased() == nil {
		t.Error("a released pod passes")
	}
	if err := h.restore("old-1").stillReleased(); err != nil {
		t.Error(err)
	}
}

func TestALongRunMustSeeSurges(t *testing.T) {
	evicted, surged := newHistory().evict("old-1"), newHistory().release("old-1").start("new", "b").evict("old-1")
	for _, test := range []struct {
		history    *history
		operations int
		passes     bool
	}{{evicted, 20, true}, {evicted, 100, false}, {surged, 100, true}, {surged, 2000, false}} {
		if err := test.history.checkCoverage(test.operations); (err == nil) != test.passes {
			t.Errorf("%d changes with %s: got %v", test.operations, test.history.judge, err)
		}
	}
}
