package integration

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const drainPlugin = "ReplacePodsOnDrainingNodes"

// evictFirst is the argument that turns surges off.
const evictFirst = "moveStrategy: Evict"

// slowStart makes a dip last long enough to be seen.
var slowStart = annotated(localcluster.StartAfter, "500ms")

func (w *world) released() []corev1.Pod {
	w.Helper()
	return w.pods(v1alpha1.ReleasedLabel)
}

func (w *world) expectReleased(count int) (pods []corev1.Pod) {
	w.Helper()
	w.eventually(func() error {
		pods = w.released()
		if len(pods) != count {
			return fmt.Errorf("%d pods are released, want %d", len(pods), count)
		}
		return nil
	})
	return pods
}

// expectRestored waits for the pods of app=web to be exactly those that they were, with the same labels and owners.
func (w *world) expectRestored(before []corev1.Pod) {
	w.Helper()
	identity := func(pods []corev1.Pod) map[string]metav1.ObjectMeta {
		byName := map[string]metav1.ObjectMeta{}
		for _, pod := range pods {
			byName[pod.Name] = metav1.ObjectMeta{UID: pod.UID, Labels: pod.Labels, OwnerReferences: pod.OwnerReferences,
				Annotations: map[string]string{"release": pod.Annotations[v1alpha1.ReleaseAnnotation]}}
		}
		return byName
	}
	w.eventually(func() error {
		if diff := cmp.Diff(identity(before), identity(w.pods(web))); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
}

// atMost is an invariant on the number of pods that are not terminating.
func atMost(most int) func(podsByName) error {
	return func(pods podsByName) error {
		if len(pods) > most {
			return fmt.Errorf("there are %d pods, want at most %d", len(pods), most)
		}
		return nil
	}
}

// releasing is an invariant on the number of released pods.
func releasing(most int) func(podsByName) error {
	return func(pods podsByName) error {
		released := maps.Clone(pods)
		maps.DeleteFunc(released, func(_ string, pod *corev1.Pod) bool { return !placement.IsReleased(pod) })
		return atMost(most)(released)
	}
}

func all(invariants ...func(podsByName) error) func(podsByName) error {
	return func(pods podsByName) (err error) {
		for _, invariant := range invariants {
			err = errors.Join(err, invariant(pods))
		}
		return err
	}
}

// keepAvailable creates a disruption budget for app=web, and waits for its status.
func (w *world) keepAvailable(minAvailable string) {
	w.Helper()
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}, MinAvailable: new(intstr.Parse(minAvailable)),
	}}
	w.create(budget)
	w.eventually(func() error {
		if err := cluster.Get(w.Context(), client.ObjectKeyFromObject(budget), budget); err != nil || budget.Status.CurrentHealthy > 0 {
			return err
		}
		return errors.New("the budget has no status")
	})
}

// alwaysServed creates the Service web, and wants it to have a Ready endpoint until the function that it returns is called.
func (w *world) alwaysServed() (stop func()) {
	w.Helper()
	w.create(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{"app": "web"},
	}})
	api := cluster.Core.DiscoveryV1().EndpointSlices(w.namespace)
	serves := func(slice *discoveryv1.EndpointSlice) bool {
		return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return *e.Conditions.Ready })
	}
	var list *discoveryv1.EndpointSliceList
	w.eventually(func() (err error) {
		list, err = api.List(w.Context(), metav1.ListOptions{})
		if err == nil && (len(list.Items) != 1 || !serves(&list.Items[0])) {
			err = fmt.Errorf("the Service has the endpoints %+v", list.Items)
		}
		return err
	})
	watcher, err := watchtools.NewRetryWatcherWithContext(w.Context(), list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: api.Watch})
	w.must(err)
	return func() {
		w.Helper()
		defer watcher.Stop()
		edit(w, list.Items[0].Name, func(slice *discoveryv1.EndpointSlice) {
			metav1.SetMetaDataAnnotation(&slice.ObjectMeta, "end-of-watch", "")
		})
		for event := range watcher.ResultChan() {
			slice, ok := event.Object.(*discoveryv1.EndpointSlice)
			if !ok || !serves(slice) {
				w.Fatalf("the Service had no Ready endpoint: %+v", event.Object)
			}
			if metav1.HasAnnotation(slice.ObjectMeta, "end-of-watch") {
				return
			}
		}
		w.Fatal("the watch ended early")
	}
}

// runningButStuck starts the Deployment web with pods that never turn Ready by themselves, and makes the first ones Ready.
func (w *world) runningButStuck(shape string, edits ...func(*appsv1.Deployment)) []corev1.Pod {
	w.Helper()
	size := 0
	for _, n := range pt.Numbers(shape) {
		size += n
	}
	d := deployment("web", size, annotated(localcluster.NeverReady, "true"))
	for _, edit := range edits {
		edit(d)
	}
	w.create(pt.Policy("web", shape).Obj(), d)
	w.makeReady(size)
	w.settle(shape)
	return w.pods(web)
}

// makeReady waits for a number of pods of app=web to run, and makes them Ready.
func (w *world) makeReady(count int) {
	w.Helper()
	w.eventually(func() error { return cluster.MakeReady(w.Context(), w.namespace, web, count) })
}

func progressDeadline(seconds int32) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) { d.Spec.ProgressDeadlineSeconds = &seconds }
}

// descheduleWithMetrics is deschedule, and also returns a function that reads the descheduler's metrics.
func (w *world) descheduleWithMetrics(args ...string) (metrics func() string) {
	w.Helper()
	port := w.freePort()
	process, err := cluster.RunAsShipped("descheduler", append(args, "--bind-address=127.0.0.1", "--secure-port="+port)...)
	w.must(err)
	w.own("descheduler", process)
	token := w.scraperToken()
	return func() string {
		w.Helper()
		_, text, err := w.get(port, "/metrics", token)
		w.must(err)
		return text
	}
}
