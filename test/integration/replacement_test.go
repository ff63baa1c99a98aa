package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// fallbackWait is the fallback.after of these scenarios.
const fallbackWait = 5 * time.Second

// expectOutages waits for the status of the policy web to have these outages, each as "domain" or "domain for its workload".
func (w *world) expectOutages(want ...string) {
	w.Helper()
	w.eventually(func() error {
		var got []string
		for _, outage := range w.policy("web").Status.Outages {
			got = append(got, string(outage.Domain)+map[bool]string{true: " for its workload"}[outage.Workload != ""])
		}
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
}

// boundPods returns the names of the pods of app=web that have a node.
func (w *world) boundPods() (names []string) {
	w.Helper()
	for _, pod := range w.pods(web) {
		if pod.Spec.NodeName != "" {
			names = append(names, pod.Name)
		}
	}
	return names
}

// stillRun wants some pods to be there.
func (w *world) stillRun(names []string) {
	w.Helper()
	now := w.boundPods()
	for _, name := range names {
		if !slices.Contains(now, name) {
			w.Errorf("the bound pod %s is gone", name)
		}
	}
}

func TestAssignedPodFallsBack(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	w.fill("c")
	evicted := w.countEvictions()
	w.create(policy().Fallback(fallbackWait).Obj(), deployment("web", 9))
	w.expect(web, "6/1/0 +2 pending")
	bound := w.boundPods()
	status := w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonPodsPending, "2 assigned to zone c")
	if diff := cmp.Diff(v1alpha1.DomainStatus{Name: "c", Desired: 2, Assigned: 2}, status.Placement[2]); diff != "" {
		t.Error(diff)
	}
	w.expect(web, "8/1/0")
	w.expectEvent("ReplacedUnbound", "found no node in zone c within the fallback's wait", "should go to zone a")
	w.expectOutages("c")
	evicted.are(2)
	w.stillRun(bound)

	// The outage ends with the pods' return.
	w.deletePods("app=filler")
	w.deschedule()
	w.rest("6/1/2")
	w.expectOutages()
}

func TestOutageSurvivesARestart(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.fill("c")
		start, routed := func() *localcluster.Process { return w.runScheduler("two-profiles.yaml", cluster.Kubeconfig) }, scheduledBy("first")
		if m == byNodeAffinity {
			w.stopController()
			start, routed = func() *localcluster.Process { return w.runController("--leader-elect=false") }, scheduledBy(corev1.DefaultSchedulerName)
		}
		first := start()
		w.create(policy().Fallback(fallbackWait).Obj(), deployment("web", 9, routed))
		w.expect(web, "8/1/0")
		w.expectOutages("c")
		first.Kill()
		start()
		// Once this pod has a node, the new process runs.
		w.create(pt.Policy("other", "1").Obj(), deployment("warm-up", 1, routed, labelled("app", "other"), labelled(v1alpha1.PolicyLabel, "other")))
		w.expect("app=other", "1/0/0")

		evicted := w.countEvictions()
		w.within(fallbackWait-time.Second, func() { w.scale("web", 18) }, func() { w.expect(web, "15/3/0") })
		evicted.are(0)
	})
}

func TestPodThatFitsNowhereIsNotChurned(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	evicted := w.countEvictions()
	w.create(policy().Fallback(fallbackWait).Obj(), deployment("huge", 1, requesting("1000")))
	w.expectOutages("a for its workload", "b for its workload", "c for its workload")
	evicted.are(2)

	// The others wait for their own domain all the same. The huge pod holds b's slot.
	w.fill("c")
	start := time.Now()
	w.create(deployment("web", 8))
	w.expect("workload=web", "6/0/0 +2 pending")
	w.expect("workload=web", "8/0/0")
	if waited := time.Since(start); waited < fallbackWait {
		t.Errorf("the other workload's pods waited only %s", waited)
	}
	time.Sleep(fallbackWait + time.Second)
	gone, err := evicted.UpToNow(t.Context())
	w.must(err)
	if huge := slices.DeleteFunc(gone, func(name string) bool { return !strings.HasPrefix(name, "huge") }); len(huge) != 2 {
		t.Errorf("%v were replaced, want two", huge)
	}

	// It leaves for a domain that gains capacity.
	node := localcluster.Node(w.nodeName("large", 0), map[string]string{corev1.LabelTopologyZone: "c"})
	node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("1000")
	w.create(node)
	w.expect("workload=huge", "0/0/1")
}

func TestAFallbackDomainWithoutCapacityIsTried(t *testing.T) {
	// This is an autoscaled cluster: no domain has free capacity until a pod waits for it. Zone b never gets a node.
	w := byNodeAffinity.emptyWorld(t)
	evicted := w.countEvictions()
	w.create(pt.Policy("web", "0/3").Fallback(fallbackWait, "a").Obj(), deployment("web", 3))
	// One pod is enough to try it. The others follow when it has a node.
	w.expectEvent("WaitingForNode", "assigned the pod to zone a")
	w.addNodes("a", 1, map[string]string{corev1.LabelTopologyZone: "a"})
	w.expect(web, "3/0/0")
	w.expectOutages("b")
	evicted.are(3)
}

func TestJobPodIsNeverReplaced(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	w.fill("b")
	evicted := w.countEvictions()
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "report"}, Spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: podTemplate("web")}}
	job.Spec.Template.Spec.RestartPolicy, job.Spec.Template.Labels[v1alpha1.PolicyLabel] = corev1.RestartPolicyNever, "web"
	start := time.Now()
	w.create(pt.Policy("web", "0/1").Fallback(fallbackWait, "a").Obj(), job)
	w.expectGated(1, v1alpha1.WaitingForCapacity)
	w.expect(web, "1/0/0")
	if waited := time.Since(start); waited < fallbackWait {
		t.Errorf("the pod waited only %s", waited)
	}
	w.eventually(func() error {
		w.must(cluster.Get(t.Context(), client.ObjectKeyFromObject(job), job))
		if job.Status.Ready == nil || *job.Status.Ready != 1 || job.Status.Failed > 0 {
			return fmt.Errorf("the Job's status is %+v", job.Status)
		}
		return nil
	})
	evicted.are(0)
}

func TestEditFreesAWaitingPod(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*world)
		// want are the shapes that are right afterwards.
		want []string
	}{
		"b is left out": {func(w *world) {
			edit(w, "web", func(p *v1alpha1.TopologySchedulingPolicy) {
				p.Spec.DeployPlacement = slices.Delete(p.Spec.DeployPlacement, 1, 2)
			})
		}, []string{"7/0/2"}},
		"b has no slot": {func(w *world) { w.reshape(pt.Policy("web", "6/0/3")) }, []string{"6/0/3"}},
		"b means other nodes": {func(w *world) {
			edit(w, "web", func(p *v1alpha1.TopologySchedulingPolicy) {
				p.Spec.DeployPlacement[1].NodeSelector = pt.Selector(corev1.LabelHostname, w.nodeName("spare", 0))
			})
			w.addNodes("spare", 1, nil)
		}, []string{"6/0/2 +1 elsewhere"}},
		"the policy is deleted": {func(w *world) { w.delete(w.policy("web")) }, []string{"7/0/2", "6/0/3"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := byNodeAffinity.newWorld(t)
			w.fill("b")
			w.create(policy().Obj(), deployment("web", 9))
			w.expect(web, "6/0/2 +1 pending")
			w.expectWaiting(1, "assigned the pod to zone b", "2 Insufficient cpu", "the policy has no fallback")
			bound, evicted := w.boundPods(), w.countEvictions()
			w.within(promptly, func() { tc.change(w) }, func() {
				w.eventually(func() (err error) {
					for _, shape := range tc.want {
						err = w.hasShape(web, shape)
						if err == nil {
							break
						}
					}
					return err
				})
			})
			evicted.are(1)
			w.stillRun(bound)
		})
	}
}

func TestALongWaitEndsWhenAnotherOpenDomainHasCapacity(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	inA := w.fill("a")
	w.fill("b")
	w.create(pt.Policy("web", "0/1").Edit(func(spec *v1alpha1.TopologySchedulingPolicySpec) {
		spec.DeployPlacement[0].Replicas, spec.DeployPlacement[1].Replicas = 1, 2
	}).Obj(), deployment("web", 1))
	w.expectWaiting(1, "assigned the pod to zone b")
	evicted := w.countEvictions()
	w.delete(inA...)
	time.Sleep(promptly)
	evicted.are(0)
	edit(w, w.pendingPod(), func(pod *corev1.Pod) {
		pod.Annotations[v1alpha1.AssignedAtAnnotation] = time.Now().Add(-5 * time.Minute).Format(time.RFC3339)
	})
	w.expect(web, "1/0/0")
	evicted.are(1)
}
