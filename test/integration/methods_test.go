package integration

import (
	"errors"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// method is a routing method, as one namespace of the shared cluster sees it.
type method string

const (
	// byScheduler leaves the pods as they are built: they ask for our scheduler.
	byScheduler method = "Scheduler"
	// byNodeAffinity has the shipped admission policies gate them, and kube-scheduler bind them.
	byNodeAffinity method = "NodeAffinity"
)

// gatedNamespaces are the labels of the namespaces in which pods are gated.
var gatedNamespaces = map[string]string{"example.com/routing": string(byNodeAffinity)}

func underBothMethods(t *testing.T, scenario func(*testing.T, method)) {
	t.Helper()
	for _, m := range []method{byScheduler, byNodeAffinity} {
		t.Run(string(m), func(t *testing.T) { scenario(t, m) })
	}
}

// pick returns the first of two texts for byScheduler, and the second for byNodeAffinity.
func (m method) pick(scheduler, nodeAffinity string) string {
	if m == byScheduler {
		return scheduler
	}
	return nodeAffinity
}

func (m method) emptyWorld(t *testing.T) *world {
	t.Helper()
	w := m.worldWithoutScheduler(t)
	if m == byNodeAffinity {
		scheduler, err := cluster.RunKubeScheduler()
		w.must(err)
		w.own("kube-scheduler", scheduler)
		// It must be up before a scenario times anything. It has no node to offer yet, and says so.
		probe := barePod("probe", "none")
		w.createPods(probe)
		w.expectWaiting(1, "no nodes available")
		w.delete(probe)
	}
	return w
}

// worldWithoutScheduler starts no kube-scheduler.
func (m method) worldWithoutScheduler(t *testing.T) *world {
	t.Helper()
	w := &world{T: t, domains: kube.Zones, method: m}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "scenario-"}}
	if m == byNodeAffinity {
		namespace.Labels = gatedNamespaces
	}
	w.must(cluster.Create(t.Context(), namespace))
	w.namespace = namespace.Name
	t.Cleanup(w.clear)
	return w
}

func (m method) newWorld(t *testing.T) *world {
	t.Helper()
	w := m.emptyWorld(t)
	w.addZones()
	return w
}

func (w *world) addZones() {
	w.Helper()
	for _, zone := range w.domains.Values {
		w.addNodes(zone, 2, map[string]string{corev1.LabelTopologyZone: zone})
	}
}

// adapt gives kube-scheduler the pods that ask for ours, if they are to be assigned.
func (m method) adapt(object client.Object) {
	var spec *corev1.PodSpec
	switch o := object.(type) {
	case *corev1.Pod:
		spec = &o.Spec
	case *appsv1.Deployment:
		spec = &o.Spec.Template.Spec
	case *appsv1.StatefulSet:
		spec = &o.Spec.Template.Spec
	case *batchv1.Job:
		spec = &o.Spec.Template.Spec
	}
	if m == byNodeAffinity && spec != nil && spec.SchedulerName == "super-scheduler" {
		spec.SchedulerName = corev1.DefaultSchedulerName
	}
}

// awaitGateBy waits until admission knows a new policy's matchLabels. A pod that is created before that is not gated.
func (w *world) awaitGateBy(selector *v1alpha1.LabelSelector) {
	w.Helper()
	if w.method != byNodeAffinity || len(selector.MatchLabels) == 0 || len(selector.MatchExpressions) > 0 {
		return
	}
	pod := barePod("probe", "none")
	pod.Namespace = w.namespace
	for key, value := range selector.MatchLabels {
		pod.Labels[key] = string(value)
	}
	w.awaitGateFor(pod)
}

// awaitGateFor waits until admission lets a pod in, and gates it if the method has gates.
func (w *world) awaitGateFor(pod *corev1.Pod) {
	w.Helper()
	w.eventually(func() error {
		admitted, err := cluster.Admit(w.Context(), pod)
		if err == nil && w.method == byNodeAffinity && !placement.IsGated(admitted) {
			return errors.New("new pods are not gated")
		}
		return err
	})
}

// stopController stops the shared controller until the scenario ends.
func (w *world) stopController() {
	w.Helper()
	cluster.Controller.Stop()
	w.Cleanup(func() { w.must(cluster.StartController()) })
}

// runController starts a controller of the scenario's own, after stopController. Its lease is short, so that another soon takes over.
func (w *world) runController(args ...string) *localcluster.Process {
	w.Helper()
	process, err := cluster.RunAsShipped("controller", append([]string{
		"--secure-port=0", "--routing-method=NodeAffinity", "-v=3",
		"--leader-elect-lease-duration=10s", "--leader-elect-renew-deadline=9s", "--leader-elect-retry-period=500ms",
	}, args...)...)
	w.must(err)
	w.own("controller", process)
	return process
}
