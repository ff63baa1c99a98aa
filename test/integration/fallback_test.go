package integration

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestFallbackTiesDifferByPolicy(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		const policies = 30
		w := m.newWorld(t)
		w.cordon("b", true)
		for i := range policies {
			name := fmt.Sprint("p", i)
			w.create(pt.Policy(name, "1/1/1").Selecting("workload", name).Fallback(0).Obj(), deployment(name, 3))
		}
		w.eventually(func() error {
			// Of 30 fair lots, fewer than 3 go to one side once in a million runs.
			if a, c := len(w.podsIn("a")), len(w.podsIn("c")); a+c != 3*policies || min(a, c) < policies+3 {
				return fmt.Errorf("zone a has %d pods, and zone c %d", a, c)
			}
			return nil
		})
	})
}

func TestAPodWithANewVolumeDoesNotFallBack(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.fill("b")
		class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}, Provisioner: "disks.example.com", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)}
		w.createGlobal(class)
		set := w.withVolumes(statefulSet(1))
		set.Spec.VolumeClaimTemplates[0].Spec.StorageClassName = &class.Name
		inB := pt.Policy("web", "0/1").Fallback(0, "a")
		w.create(inB.Obj(), set)
		w.expectWaiting(1, "does not fall back", "fallback.newVolumes: Allow")
		// The scheduler asks for a volume by naming a node on the claim.
		selected := func() string {
			return w.kubectl("get", "pvc", "data-web-0", "-o", `jsonpath={.metadata.annotations.volume\.kubernetes\.io/selected-node}`)
		}
		if node := selected(); node != "" {
			t.Fatalf("a volume is being made for node %s", node)
		}
		w.kubectl("patch", "tsp", "web", "--type=merge", "-p", `{"spec": {"fallback": {"newVolumes": "Allow"}}}`)
		w.eventually(func() error { return containsAll(selected(), w.namespace+"-a-") })
	})
}

func TestOnlyAPodsOwnWaitForANodeCounts(t *testing.T) {
	const after = 4 * time.Second
	underBothMethods(t, func(t *testing.T, m method) {
		for name, start := range map[string]func(*world){
			"behind a gate": func(w *world) {
				edit(w, "held", func(pod *corev1.Pod) { pod.Spec.SchedulingGates = pod.Spec.SchedulingGates[1:] })
			},
			"beside a pod that can run nowhere": func(w *world) { w.create(deployment("late", 1, labelled("role", "timed"))) },
		} {
			t.Run(name, func(t *testing.T) {
				w := m.newWorld(t)
				w.fill("b")
				w.create(pt.Policy("web", "0/3").Fallback(after, "a").Obj())
				if name == "behind a gate" {
					held := barePod("held", "web")
					held.Labels["role"], held.Spec.SchedulingGates = "timed", []corev1.PodSchedulingGate{{Name: "example.com/quota"}}
					w.createPods(held)
				} else {
					w.create(deployment("huge", 1, requesting("1000")))
				}
				time.Sleep(after + time.Second) // This is the time that must not count.
				began := time.Now()
				start(w)
				w.expect("role=timed", "1/0/0")
				if time.Since(began) < after-time.Second {
					t.Errorf("the pod fell back after %s", time.Since(began))
				}
			})
		}
	})
}

func TestAPodThatWaitedAtTheGateStartsNoOutage(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	w.fill("b")
	w.create(pt.Policy("web", "0/3").Fallback(time.Second, "a").Obj())
	pod := barePod("bare", "web")
	pod.Labels[v1alpha1.PolicyLabel] = "web"
	w.createPods(pod)
	if status := w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonMisplaced); len(status.Outages) > 0 {
		t.Errorf("the outages are %+v", status.Outages)
	}
}

func TestManyWaitingPodsAreNotRewrittenForOneMore(t *testing.T) {
	w := newWorld(t)
	w.cordon("b", true)
	w.create(pt.Policy("web", "1/1").Obj(), deployment("web", 40))
	w.expect(web, "20/0/0 +20 pending")
	w.expectWaiting(20, "waiting for a node in zone b")
	before := byName(w.pods(web))
	w.scale("web", 42)
	w.expect(web, "21/0/0 +21 pending")
	w.expectWaiting(21, "zone b")
	// This pod is behind the others in the scheduler's queue.
	w.createPods(barePod("later", "other"))
	w.eventually(func() error { return containsAll(w.pods("app=other")[0].Spec.NodeName, w.namespace) })
	for _, pod := range w.pods(web) {
		if old := before[pod.Name]; old != nil && pod.Spec.NodeName == "" && scheduled(old).Message != scheduled(&pod).Message {
			t.Fatalf("pod %s was told %q, and is now told %q", pod.Name, scheduled(old).Message, scheduled(&pod).Message)
		}
	}
}
