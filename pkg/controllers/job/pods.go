package job

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"

	"github.com/super-scheduling/super-scheduling/internal/informer"
)

const (
	// maxPodWrites limits the pods that one sync creates or deletes, so that a Command or a failure is noticed in between.
	maxPodWrites = 100
	// expectationTimeout is how long a write may take to reach the cache before it is considered lost.
	expectationTimeout = time.Minute
)

// newExpectations returns a store for the names of the pods whose creation or deletion has been sent, but that the cache does not show yet.
// Its methods cannot fail, since a name is its own key.
func newExpectations() cache.Store {
	return cache.NewTTLStore(func(name any) (string, error) { return name.(string), nil }, expectationTimeout)
}

func (c *Controller) createPods(ctx context.Context, name cache.ObjectName, job *volcano.Job, d decision, state *syncState) error {
	p, _ := pluginsOf(job) // A Job that has pods to create is valid.
	// A Job that has been scaled in needs its list of hosts rewritten too.
	if setUp := fmt.Sprint(job.Generation, "/", job.Status.Version); len(d.create) == 0 && (d.group != ensureGroup || len(d.remove) == 0) {
		state.setUpFor = "" // Set up again before the next pod is created, in case someone deletes one of the objects meanwhile.
	} else if state.setUpFor != setUp {
		if err := c.setUp(ctx, job, p); err != nil {
			return err
		}
		state.setUpFor = setUp
	}
	return slowStart(c, name, state, d.create, func(at replica) string { return podName(job, job.Spec.Tasks[at.task].Name, at.index) }, func(at replica) error {
		pod := newPod(job, p, at)
		klog.FromContext(ctx).V(3).Info("Creating a pod", "job", klog.KObj(job), "pod", klog.KObj(pod))
		_, err := ensure(ctx, c.Kube.CoreV1().Pods(job.Namespace), "pod", job, pod)
		return err
	})
}

func (c *Controller) deletePods(ctx context.Context, name cache.ObjectName, pods []*corev1.Pod, state *syncState) error {
	return slowStart(c, name, state, pods, (*corev1.Pod).GetName, func(pod *corev1.Pod) error {
		klog.FromContext(ctx).V(2).Info("Deleting a pod", "job", klog.KRef(name.Namespace, name.Name), "pod", klog.KObj(pod))
		return informer.IgnoreOutdated(c.Kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID))))
	})
}

// slowStart calls write for up to about maxPodWrites pods that have no write in flight. Like the ReplicaSet controller,
// it sends batches that double in size, so that an error that would fail every write costs few requests.
func slowStart[T any](c *Controller, job cache.ObjectName, state *syncState, pods []T, nameOf func(T) string, write func(T) error) error {
	if len(pods) > 0 {
		c.queue.AddAfter(job, expectationTimeout)
	}
	for batchSize, sent := 1, 0; len(pods) > 0; batchSize = min(2*batchSize, 16) {
		if sent >= maxPodWrites {
			c.queue.Add(job)
			return nil
		}
		var writing errgroup.Group
		for end := sent + batchSize; sent < end && len(pods) > 0; pods = pods[1:] {
			if pod := pods[0]; !state.inFlight.Has(nameOf(pod)) {
				_ = state.expectations.Add(nameOf(pod))
				sent++
				writing.Go(func() error {
					err := write(pod)
					if err != nil {
						_ = state.expectations.Delete(nameOf(pod))
					}
					return err
				})
			}
		}
		if err := writing.Wait(); err != nil {
			return err
		}
	}
	return nil
}
