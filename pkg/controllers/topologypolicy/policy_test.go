package topologypolicy

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

// The library is the one with which the API server applies JSON patches.
func TestPatchesNeverOverwriteAnotherWrite(t *testing.T) {
	type annotations = map[string]string
	const cost, mark = corev1.PodDeletionCost, v1alpha1.ManagedCostAnnotation
	set := func(pod *corev1.Pod) []operation { return setCost(pod, 7) }
	for name, tc := range map[string]struct {
		observed, stored annotations
		patch            func(*corev1.Pod) []operation
		want             annotations // nil if the patch must fail
	}{
		"the first annotation":    {nil, nil, set, annotations{cost: "7", mark: "7"}},
		"beside a newer one":      {annotations{"a": ""}, annotations{"a": "", "b": ""}, set, annotations{"a": "", "b": "", cost: "7", mark: "7"}},
		"after a newer first one": {nil, annotations{"a": ""}, set, nil},
		"after a user's cost":     {annotations{"a": ""}, annotations{"a": "", cost: "1"}, set, nil},
		"after a user's change":   {annotations{cost: "5", mark: "5"}, annotations{cost: "1", mark: "5"}, removeCost, nil},
		"removing ours":           {annotations{cost: "5", mark: "5"}, annotations{cost: "5", mark: "5"}, removeCost, annotations{}},
		"removing only the mark":  {annotations{cost: "1", mark: "5"}, annotations{cost: "1", mark: "5"}, removeCost, annotations{cost: "1"}},
	} {
		t.Run(name, func(t *testing.T) {
			observed, stored, got := pt.Pod("p", "", nil), pt.Pod("p", "", nil), &corev1.Pod{}
			observed.Annotations, stored.Annotations = tc.observed, tc.stored
			patch, err := jsonpatch.DecodePatch(marshal(t, tc.patch(observed)))
			if err != nil {
				t.Fatal(err)
			}
			patched, err := patch.Apply(marshal(t, stored))
			if err == nil {
				err = json.Unmarshal(patched, got)
			}
			if diff := cmp.Diff(tc.want, got.Annotations, cmpopts.EquateEmpty()); diff != "" || (err != nil) != (tc.want == nil) {
				t.Errorf("%v\n%s", err, diff)
			}
		})
	}
}

func marshal[T any](t *testing.T, value T) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestWrittenPodsStandInUntilTheCacheHasThem(t *testing.T) {
	version := func(resourceVersion string) *corev1.Pod {
		pod := pt.Pod("p", "", nil)
		pod.ResourceVersion = resourceVersion
		return pod
	}
	written := writtenPods{"p": version("10"), "gone": version("10")}
	for _, tc := range []struct {
		cached, want string
		kept         int
	}{{"9", "10", 1}, {"11", "11", 0}} {
		pods := []*corev1.Pod{version(tc.cached)}
		written.overlay(pods)
		if pods[0].ResourceVersion != tc.want || len(written) != tc.kept {
			t.Errorf("cached %s: got version %s and %d kept, want %s and %d", tc.cached, pods[0].ResourceVersion, len(written), tc.want, tc.kept)
		}
	}
}

func TestConditions(t *testing.T) {
	rs := pt.Revision("web", 1, 9)
	wrongKey := pt.Policy("web", "1")
	wrongKey.Spec.TopologyKey = "topology.kubernetes.io/zoen"
	elsewhere := pt.Pod("p", "", rs)
	elsewhere.Spec.SchedulerName = "super-sheduler"
	for name, tc := range map[string]struct {
		policy          pt.PolicyBuilder
		pods            []*corev1.Pod
		condition, want string
	}{
		"on target": {pt.Policy("web", "6/1/2"), pt.Pods(rs, "6/1/2"), v1alpha1.ConditionSatisfied, "OnTarget: every domain has its pods"},
		"pods missing": {pt.Policy("web", "6/1/2"), pt.Pods(rs, "6/1"), v1alpha1.ConditionSatisfied,
			"PodsMissing: zone c has 0 of 2 (a 6/6, b 1/1); 2 pods not created yet"},
		"a scheduler that does not run": {pt.Policy("web", "6/1/2"), append(pt.Pods(rs, "6/1/1"), elsewhere), v1alpha1.ConditionSatisfied,
			"PodsPending: zone c has 1 of 2 (a 6/6, b 1/1); 1 pod pending, not yet tried by scheduler super-sheduler"},
		"invalid": {pt.Policy("web", "-1"), pt.Pods(rs, "1"), v1alpha1.ConditionSatisfied,
			"Invalid: spec.deployPlacement[0]: a number is negative, or maxReplicas is below replicas"},
		"no typo": {pt.Policy("web", "1").Fallback(0, "x"), nil, v1alpha1.ConditionDomainsFound, "DomainHasNoNodes: no node is in zone x"},
		"a typo in case": {pt.Policy("web", "1").Fallback(0, "B"), nil, v1alpha1.ConditionDomainsFound,
			`DomainHasNoNodes: no node is in zone B (did you mean "b"?)`},
		"a typo in the key": {wrongKey, nil, v1alpha1.ConditionDomainsFound,
			`DomainHasNoNodes: no node is in domain a; no node has the label topology.kubernetes.io/zoen (did you mean "topology.kubernetes.io/zone"?)`},
	} {
		t.Run(name, func(t *testing.T) {
			observed := &observation{
				distribution: tc.policy.Compile().PodDistribution(tc.pods, pt.Node, pt.ReplicaSets{rs}),
				nodes:        []*corev1.Node{pt.Node("a"), pt.Node("b"), pt.Node("c")},
				volumes:      func(*corev1.Pod) []*corev1.PersistentVolume { return nil },
			}
			status := observed.status(nil, time.Unix(1, 0))
			condition := meta.FindStatusCondition(status.Conditions, tc.condition)
			if got := condition.Reason + ": " + condition.Message; got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
			if diff := cmp.Diff(status, observed.status(status.Conditions, time.Unix(2, 0))); diff != "" {
				t.Errorf("the same facts give another status later, and so another write:\n%s", diff)
			}
		})
	}
}

func TestPendingPodsQuoteTheirScheduler(t *testing.T) {
	rs := pt.Revision("web", 1, 1)
	for name, tc := range map[string]struct {
		reason, message string
		gates           []corev1.PodSchedulingGate
		want            string
	}{
		"unschedulable": {corev1.PodReasonUnschedulable, "1 Insufficient cpu. no new claims to deallocate, preemption: 0/1", nil, "1 pod pending (p: 1 Insufficient cpu.)"},
		"another gate":  {corev1.PodReasonSchedulingGated, "blocked", []corev1.PodSchedulingGate{{Name: "example.com/quota"}}, "1 pod pending (p: blocked)"},
		"just ungated":  {corev1.PodReasonSchedulingGated, "blocked", nil, "1 pod pending, not yet tried by scheduler ours"},
	} {
		pod := pt.Pod("p", "", rs)
		pod.Spec.SchedulerName, pod.Spec.SchedulingGates = "ours", tc.gates
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: tc.reason, Message: tc.message}}
		if got := pending(pt.Policy("web", "1").Compile().PodDistribution([]*corev1.Pod{pod}, pt.Node, pt.ReplicaSets{rs})).text; got != tc.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, tc.want)
		}
	}
}
