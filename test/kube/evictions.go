package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// Evictions are the pods of a namespace that the Eviction API has removed, by the condition that it leaves on them.
type Evictions struct {
	client    *Client
	namespace string

	mu      sync.Mutex
	evicted []string
	seen    sets.Set[types.UID] // of every pod
	ended   bool
}

// WatchEvictions counts from now until the context ends.
func (c *Client) WatchEvictions(ctx context.Context, namespace string) (*Evictions, error) {
	api := c.Core.CoreV1().Pods(namespace)
	list, err := api.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: api.Watch})
	if err != nil {
		return nil, err
	}
	e := &Evictions{client: c, namespace: namespace, seen: sets.New[types.UID]()}
	counted := sets.New[types.UID]()
	go func() {
		for event := range watcher.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok {
				e.mu.Lock()
				e.seen.Insert(pod.UID)
				if !counted.Has(pod.UID) && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == "EvictionByEvictionAPI" }) {
					counted.Insert(pod.UID)
					e.evicted = append(e.evicted, pod.Name)
				}
				e.mu.Unlock()
			}
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		e.ended = true
	}()
	return e, nil
}

// Seen returns the names of the evicted pods that the watch has delivered.
func (e *Evictions) Seen() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.evicted)
}

// UpToNow returns the names of all the pods evicted so far. It sends a marker pod through the watch to be sure.
func (e *Evictions) UpToNow(ctx context.Context) ([]string, error) {
	marker := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.namespace, GenerateName: "marker-"},
		Spec:       corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "main", Image: "example.com/none"}}},
	}
	if err := e.client.Create(ctx, marker); err != nil {
		return nil, err
	}
	err := Eventually(ctx, time.Minute, func() error {
		e.mu.Lock()
		defer e.mu.Unlock()
		if !e.seen.Has(marker.UID) {
			return fmt.Errorf("the watch has not delivered the marker; it has ended: %t", e.ended)
		}
		return nil
	})
	return e.Seen(), errors.Join(err, e.client.Delete(ctx, marker))
}
