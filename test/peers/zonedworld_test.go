package peers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// zonedWorld has two nodes in each of the zones a, b and c, and the policy web of 6/1/2.
type zonedWorld struct {
	*world
	evictions *kube.Evictions
}

const webPods = "app=web"

func underBothMethods(t *testing.T, scenario func(*zonedWorld)) {
	t.Helper()
	for _, m := range []method{byNodeAffinity, byScheduler} {
		t.Run(string(m), func(t *testing.T) { scenario(newZonedWorld(t, m)) })
	}
}

func newZonedWorld(t *testing.T, m method) *zonedWorld {
	t.Helper()
	w := &zonedWorld{world: newWorld(t, m)}
	for _, zone := range kube.Zones.Values {
		labels := map[string]string{corev1.LabelTopologyZone: zone}
		w.must(errors.Join(w.cluster.Create(t.Context(), localcluster.Node(zone+"-1", labels)), w.cluster.Create(t.Context(), localcluster.Node(zone+"-2", labels))))
	}
	policy := pt.Policy("web", "6/1/2").Obj()
	policy.Namespace = namespace
	w.must(w.cluster.Create(t.Context(), policy))
	w.expectStatus("NoMembers: a 0/0, b 0/0, c 0/0")
	if m == byNodeAffinity {
		w.awaitGate()
	}
	var err error
	w.evictions, err = w.cluster.WatchEvictions(t.Context(), namespace)
	w.must(err)
	return w
}

// awaitGate waits until admission knows the policy.
func (w *zonedWorld) awaitGate() {
	w.Helper()
	pod := pt.Pod("probe", "", nil)
	pod.Namespace = namespace
	w.eventually(func() error {
		admitted, err := w.cluster.Admit(w.Context(), pod)
		if err == nil && len(admitted.Spec.SchedulingGates) == 0 {
			err = errors.New("the policy's pods are not gated")
		}
		return err
	})
}

// schedulerName is what the policy's pods must ask for. No admission policy routes them to our scheduler here.
func (w *zonedWorld) schedulerName() string {
	if w.method == byScheduler {
		return ourScheduler
	}
	return corev1.DefaultSchedulerName
}

func (w *zonedWorld) expectShape(selector, want string) {
	w.Helper()
	w.eventually(func() error {
		shape, err := w.cluster.Shape(w.Context(), namespace, selector, kube.Zones)
		if err == nil && shape.String() != want {
			err = fmt.Errorf("the pods of %s are %s, want %s", selector, shape, want)
		}
		return err
	})
}

// expectStatus waits for the policy's status, as in "RollingOut: a 2/6, b 0/1, c 1/2, 6 older". It begins with the reason of Satisfied, unless that is true.
func (w *zonedWorld) expectStatus(want string) {
	w.Helper()
	w.eventually(func() error {
		policy := &v1alpha1.TopologySchedulingPolicy{}
		if err := w.cluster.Get(w.Context(), client.ObjectKey{Namespace: namespace, Name: "web"}, policy); err != nil {
			return err
		}
		status := policy.Status
		satisfied := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionSatisfied)
		if satisfied == nil || status.ObservedGeneration != policy.Generation {
			return errors.New("the policy's status is not current")
		}
		got := status.Shape
		if !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionSatisfied) {
			got = satisfied.Reason + ": " + got
		}
		if status.Older > 0 {
			got += fmt.Sprintf(", %d older", status.Older)
		}
		if status.Released > 0 {
			got += fmt.Sprintf(", %d released", status.Released)
		}
		if got != want {
			return fmt.Errorf("the policy's status is %q, want %q: %s", got, want, satisfied.Message)
		}
		return nil
	})
}

// awaitCosts waits until all the pods have a deletion cost, and those that a scale-in would keep have a shape.
func (w *zonedWorld) awaitCosts(selector, kept string) {
	w.Helper()
	cost := func(pod corev1.Pod) int {
		cost, _ := strconv.Atoi(pod.Annotations[corev1.PodDeletionCost]) // A pod without one has 0.
		return cost
	}
	want, size := pt.Numbers(kept), 0
	for _, count := range want {
		size += count
	}
	w.eventually(func() error {
		pods := w.pods(selector)
		slices.SortFunc(pods, func(a, b corev1.Pod) int { return cmp.Compare(cost(b), cost(a)) })
		if len(pods) < size || cost(pods[len(pods)-1]) == 0 {
			return fmt.Errorf("of the %d pods of %s, too few have a deletion cost", len(pods), selector)
		}
		got := make([]int, len(want))
		for _, pod := range pods[:size] {
			zone, _, _ := strings.Cut(pod.Spec.NodeName, "-")
			got[slices.Index(kube.Zones.Values, zone)]++
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("a scale-in of %s would keep %v, want %v", selector, got, want)
		}
		return nil
	})
}

// expectEvicted wants exactly these pods to have been evicted so far.
func (w *zonedWorld) expectEvicted(want ...string) {
	w.Helper()
	evicted, err := w.evictions.UpToNow(w.Context())
	w.must(err)
	if !slices.Equal(evicted, want) {
		w.Errorf("%v were evicted, want %v", evicted, want)
	}
}
