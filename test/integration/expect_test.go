package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

// web selects the pods of the usual Deployment.
const web = "app=web"

// expect waits for the pods of a selector to have a shape such as "6/0/2 +1 pending".
func (w *world) expect(selector, want string) {
	w.Helper()
	w.eventually(func() error { return w.hasShape(selector, want) })
}

func (w *world) hasShape(selector, want string) error {
	shape, err := cluster.Shape(w.Context(), w.namespace, selector, w.domains)
	if err == nil && shape.String() != want {
		err = fmt.Errorf("the pods %s are %s, want %s", selector, shape, want)
	}
	return err
}

// settle waits for Deployments to finish, and then wants the shape at once, and the policy web to agree.
func (w *world) settle(want string, deployments ...string) {
	w.Helper()
	if len(deployments) == 0 {
		deployments = []string{"web"}
	}
	for _, name := range deployments {
		w.eventually(func() error { return cluster.RolledOut(w.Context(), w.namespace, name) })
	}
	w.must(w.hasShape(web, want))
	pods := w.pods(web)
	w.eventually(func() error { return cluster.Satisfied(w.Context(), w.namespace, "web", len(pods)) })
}

// scaleThrough scales the Deployment web to the size of each shape in turn.
func (w *world) scaleThrough(shapes ...string) {
	w.Helper()
	for _, shape := range shapes {
		size := 0
		for _, n := range pt.Numbers(shape) {
			size += n
		}
		w.scale("web", size)
		w.settle(shape)
	}
}

func (w *world) policy(name string) *v1alpha1.TopologySchedulingPolicy {
	w.Helper()
	policy := &v1alpha1.TopologySchedulingPolicy{}
	w.must(cluster.Get(w.Context(), client.ObjectKey{Namespace: w.namespace, Name: name}, policy))
	return policy
}

// expectCondition waits for a policy's condition to have a reason, and a message with all the parts.
func (w *world) expectCondition(policy, conditionType, reason string, parts ...string) v1alpha1.TopologySchedulingPolicyStatus {
	w.Helper()
	var status v1alpha1.TopologySchedulingPolicyStatus
	w.eventually(func() error {
		status = w.policy(policy).Status
		condition := meta.FindStatusCondition(status.Conditions, conditionType)
		if condition == nil || condition.Reason != reason {
			return fmt.Errorf("the condition %s is %+v, want the reason %s", conditionType, condition, reason)
		}
		return containsAll(condition.Message, parts...)
	})
	return status
}

// expectWaiting waits for exactly count pods to be pending, each with all the parts in its message or its events.
func (w *world) expectWaiting(count int, parts ...string) {
	w.Helper()
	w.eventually(func() error {
		pending := slices.DeleteFunc(w.pods(""), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })
		if len(pending) != count {
			return fmt.Errorf("%d pods are pending, want %d", len(pending), count)
		}
		for _, pod := range pending {
			said := scheduled(&pod).Message
			if w.method == byNodeAffinity {
				events, err := cluster.Core.CoreV1().Events(w.namespace).List(w.Context(), metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(pod.UID)})
				w.must(err)
				for _, event := range events.Items {
					said += "\n" + event.Message
				}
			}
			if err := containsAll(said, parts...); err != nil {
				return err
			}
		}
		return nil
	})
}

// expectEvent waits for an event with a reason, and a message with all the parts.
func (w *world) expectEvent(reason string, parts ...string) {
	w.Helper()
	w.eventually(func() error { return w.hasEvent(w.namespace, "reason="+reason, parts...) })
}

func (w *world) hasEvent(namespace, selector string, parts ...string) error {
	events, err := cluster.Core.CoreV1().Events(namespace).List(w.Context(), metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		return err
	}
	err = fmt.Errorf("no event has %s", selector)
	for _, event := range events.Items {
		err = containsAll(event.Message, parts...)
		if err == nil {
			break
		}
	}
	return err
}

func scheduled(pod *corev1.Pod) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			return condition
		}
	}
	return corev1.PodCondition{}
}

func containsAll(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q does not contain %q", text, part)
		}
	}
	return nil
}

// podsByName is the state of a namespace's pods at one moment.
type podsByName map[string]*corev1.Pod

func byName(pods []corev1.Pod) podsByName {
	named := podsByName{}
	for _, pod := range pods {
		named[pod.Name] = &pod
	}
	return named
}

// always checks an invariant after every change to the pods of app=web, until the function that it returns is called.
// That function first waits for the changes made so far.
func (w *world) always(invariant func(podsByName) error) (stop func()) {
	w.Helper()
	api := cluster.Core.CoreV1().Pods(w.namespace)
	list, err := api.List(w.Context(), metav1.ListOptions{LabelSelector: web})
	w.must(err)
	pods := byName(list.Items)
	watcher, err := watchtools.NewRetryWatcherWithContext(w.Context(), list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: api.Watch})
	w.must(err)

	last := barePod("end-of-watch", "none")
	last.Spec.SchedulerName = "none"
	result := make(chan error, 1)
	go func() {
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			switch {
			case !ok:
				result <- fmt.Errorf("the watch failed: %v", event.Object)
				return
			case pod.Name == "end-of-watch":
				result <- nil
				return
			case pod.Labels["app"] != "web":
				continue
			case event.Type == watch.Deleted || pod.DeletionTimestamp != nil:
				delete(pods, pod.Name)
			default:
				pods[pod.Name] = pod
			}
			if err := invariant(pods); err != nil {
				result <- err
				return
			}
		}
		result <- errors.New("the watch ended early")
	}()
	return func() {
		w.Helper()
		w.createPods(last)
		w.must(<-result)
		w.delete(last)
	}
}
