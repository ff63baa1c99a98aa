// Package podwatch follows an app's pods through every event of a watch, so that it sees a dip that polling would miss.
package podwatch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/super-scheduling/super-scheduling/test/kube"
)

// History is what became of the pods while they were watched.
type History struct {
	// LowestReady is the fewest pods that were Ready at any time.
	LowestReady int
	// Created has the last state of each new pod, in the order of creation.
	Created []*corev1.Pod
}

// Watch follows the pods that have one value of the label app.
type Watch struct {
	client *kube.Client
	// marker is the pod whose event ends the watch.
	marker *corev1.Pod

	// history may be read once ended has delivered.
	history History
	ended   chan error
}

// IsReady tells whether a pod is Ready and not terminating.
func IsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Start watches from now until Stop, or until the context ends.
func Start(ctx context.Context, client *kube.Client, namespace, app string) (*Watch, error) {
	api := client.Core.CoreV1().Pods(namespace)
	list, err := api.List(ctx, metav1.ListOptions{LabelSelector: "app=" + app})
	if err != nil {
		return nil, err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: api.Watch})
	if err != nil {
		return nil, err
	}
	ready := sets.New[types.UID]()
	for _, pod := range list.Items {
		if IsReady(&pod) {
			ready.Insert(pod.UID)
		}
	}
	w := &Watch{client: client, history: History{LowestReady: ready.Len()}, ended: make(chan error, 1), marker: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "marker-" + rand.String(8)},
		Spec:       corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "main", Image: "example.com/none"}}},
	}}
	go func() {
		defer watcher.Stop()
		w.ended <- w.follow(watcher.ResultChan(), app, ready)
	}()
	return w, nil
}

func (w *Watch) follow(events <-chan watch.Event, app string, ready sets.Set[types.UID]) error {
	for event := range events {
		pod, ok := event.Object.(*corev1.Pod)
		switch {
		case !ok:
			return fmt.Errorf("the watch has failed: %v", event.Object)
		case pod.Name == w.marker.Name:
			return nil
		case pod.Labels["app"] != app:
			continue
		case event.Type != watch.Deleted && IsReady(pod):
			ready.Insert(pod.UID)
		default:
			ready.Delete(pod.UID)
		}
		w.history.LowestReady = min(w.history.LowestReady, ready.Len())
		if event.Type == watch.Added {
			w.history.Created = append(w.history.Created, pod)
		} else if i := slices.IndexFunc(w.history.Created, func(created *corev1.Pod) bool { return created.UID == pod.UID }); i >= 0 {
			w.history.Created[i] = pod
		}
	}
	return errors.New("the watch has ended early")
}

// Stop returns the history up to now. It sends a marker pod through the watch to be sure that no event is still on its way.
func (w *Watch) Stop(ctx context.Context) (History, error) {
	marker := w.marker.DeepCopy()
	if err := w.client.Create(ctx, marker); err != nil {
		return History{}, err
	}
	select {
	case err := <-w.ended:
		return w.history, errors.Join(err, w.client.Delete(ctx, marker))
	case <-time.After(time.Minute):
		return History{}, errors.New("the watch has not delivered the marker")
	}
}
