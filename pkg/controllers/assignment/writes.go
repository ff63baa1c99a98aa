package assignment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"
)

const parallelWrites = 16

// writes carries decisions out, and remembers them until the cache shows the result.
//
// Each write is conditional on the version of the pod that it was decided for. While the cache has that version,
// the write is taken to have happened, so that its slot is not given again. The next version shows whether it has.
type writes struct {
	client kubernetes.Interface

	// mu guards the fields below, and the last two fields of each write.
	mu       sync.Mutex
	byPod    map[types.UID]*write
	expected int
}

type write struct {
	decision
	key key
	// order keeps the writes in the order of their decisions, which is that of the pods' priority.
	order int
	// sent is false until the API server has answered. A write whose answer was lost is sent again as it is.
	sent bool
	// mayHaveLanded tells that an answer was lost. A refusal of the next try then proves nothing.
	mayHaveLanded bool
}

func newWrites(client kubernetes.Interface) *writes {
	return &writes{client: client, byPod: map[types.UID]*write{}}
}

// expect records a decision's write, for the next send of its key. It takes the place of an earlier one for
// the same version of the pod. That can only have set the label, and if it went through, this one is decided again.
func (w *writes) expect(k key, d decision) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expected++
	w.byPod[d.pod.UID] = &write{decision: d, key: k, order: w.expected}
}

// forget drops those of a key's writes that have had no answer.
func (w *writes) forget(k key) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.byPod, func(_ types.UID, e *write) bool { return e.key == k && !e.sent })
}

// observe follows the pod informer.
func (w *writes) observe(before, after *corev1.Pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// This handler can be behind the cache, and so bring a version from before the decision.
	if expected := w.byPod[before.UID]; expected != nil && (after == nil || isNewer(after, expected.pod)) {
		delete(w.byPod, before.UID)
	}
}

func isNewer(a, b *corev1.Pod) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err != nil || order > 0
}

// overlay returns the pods of list, with the expected result in place of each that has been written.
func (w *writes) overlay(list func() []*corev1.Pod) []*corev1.Pod {
	// The writes are read first: one that is dropped after that is in the cache by the time of the list.
	w.mu.Lock()
	expected := maps.Clone(w.byPod)
	w.mu.Unlock()
	pods := list()
	for i, pod := range pods {
		if e := expected[pod.UID]; e != nil && e.pod.ResourceVersion == pod.ResourceVersion {
			pods[i] = e.updated
		}
	}
	return pods
}

// send makes a key's writes, and calls done for each that succeeded or failed. A write to a pod that has changed does neither.
func (w *writes) send(ctx context.Context, k key, done func(decision, error)) error {
	var due []*write
	w.mu.Lock()
	for _, e := range w.byPod {
		if e.key == k && !e.sent {
			due = append(due, e)
		}
	}
	w.mu.Unlock()
	slices.SortFunc(due, func(a, b *write) int { return cmp.Compare(a.order, b.order) })

	errs := make([]error, len(due))
	workqueue.ParallelizeUntil(ctx, parallelWrites, len(due), func(i int) {
		e := due[i]
		err := w.request(ctx, e.decision)
		w.settle(e, err)
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return // The watch brings the newer pod, and another sync.
		}
		if err != nil {
			errs[i] = fmt.Errorf("cannot %s pod %s: %w", e.action, e.pod.Name, err)
		}
		done(e.decision, err)
	})
	// When one write fails, often all do.
	return errors.Join(cmp.Or(errs...), ctx.Err())
}

// settle notes the answer to a write.
func (w *writes) settle(e *write, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	refused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsTooManyRequests(err)
	switch {
	case err == nil, apierrors.IsConflict(err):
		e.sent = true
	case apierrors.IsNotFound(err), refused && !e.mayHaveLanded:
		// It has surely not happened, so the pod is planned again.
		if w.byPod[e.pod.UID] == e {
			delete(w.byPod, e.pod.UID)
		}
	default:
		e.mayHaveLanded = true
	}
}

func (w *writes) request(ctx context.Context, d decision) error {
	pod := d.pod
	if d.action == replace {
		// With these preconditions, a pod that has been bound meanwhile is never removed.
		return w.client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").MaxRetries(0).
			Body(&policyv1.Eviction{
				ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
				DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}},
			}).Do(ctx).Error()
	}
	patch, err := ctrlclient.MergeFromWithOptions(pod, ctrlclient.MergeFromWithOptimisticLock{}).Data(d.updated)
	if err != nil {
		return err
	}
	_, err = w.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
