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
	"k8s.io/klog/v2"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"
)

const parallelWrites = 16

// writes sends decisions to the API server, and remembers them until the cache shows the result.
//
// Each write is conditional on the pod version that it was decided for. While the cache has that version, the write
// is assumed to be stored, so that its slot is not given out twice. The next version shows whether it was.
type writes struct {
	client kubernetes.Interface

	// mu guards the fields below, and the state of each write.
	mu       sync.Mutex
	byPod    map[types.UID]*write
	expected int
}

type write struct {
	decision
	key key
	// order keeps the writes in the order of their decisions, which is that of the pods' priority.
	order int
	state writeState
}

// writeState is what is known about a write. recordResponse makes every transition.
type writeState int

const (
	// unsent: the write has not been tried yet.
	unsent writeState = iota
	// possiblyStored: an attempt timed out or lost its response. The write is sent again unchanged, and a rejection of that proves nothing.
	possiblyStored
	// answered: the API server stored the write or has a newer pod. Either way the cache will show a new version.
	answered
)

func newWrites(client kubernetes.Interface) *writes {
	return &writes{client: client, byPod: map[types.UID]*write{}}
}

// expect records a decision's write, for the next send of its key. It replaces any earlier write for the same pod version.
// That write can only have set a label, and if it was stored, this one conflicts and the pod is planned again.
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
	maps.DeleteFunc(w.byPod, func(_ types.UID, e *write) bool { return e.key == k && e.state != answered })
}

// observe drops a pod's write once the informer shows a newer version of the pod, or its deletion.
func (w *writes) observe(before, after *corev1.Pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Event handlers can lag behind the cache, so this version may be older than the one that the decision used.
	if expected := w.byPod[before.UID]; expected != nil && (after == nil || isNewer(after, expected.pod)) {
		delete(w.byPod, before.UID)
	}
}

// isNewer tells whether a is a later version than b. Versions that cannot be compared count as newer, so no write is kept forever.
func isNewer(a, b *corev1.Pod) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err != nil || order > 0
}

// overlay returns the pods of list, with the expected result in place of each that has been written.
func (w *writes) overlay(list func() []*corev1.Pod) []*corev1.Pod {
	// Read the writes before the cache: a write that is dropped in between is then already in the list.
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
		if e.key == k && e.state != answered {
			due = append(due, e)
		}
	}
	w.mu.Unlock()
	slices.SortFunc(due, func(a, b *write) int { return cmp.Compare(a.order, b.order) })

	errs := make([]error, len(due))
	workqueue.ParallelizeUntil(ctx, parallelWrites, len(due), func(i int) {
		e := due[i]
		err := w.request(ctx, e.decision)
		w.recordResponse(e, err)
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			klog.FromContext(ctx).V(4).Info("Pod has changed or is gone since the decision", "pod", klog.KObj(e.pod), "action", e.action)
			return // The watch brings the newer pod, and another sync.
		}
		if err != nil {
			klog.FromContext(ctx).V(2).Info("Write failed, will retry", "pod", klog.KObj(e.pod), "action", e.action, "err", err)
			errs[i] = fmt.Errorf("cannot %s pod %s: %w", e.action, e.pod.Name, err)
		}
		done(e.decision, err)
	})
	// Return only the first error, since the writes often all fail for one reason.
	return errors.Join(cmp.Or(errs...), ctx.Err())
}

// recordResponse updates a write's state from the result of one attempt.
func (w *writes) recordResponse(e *write, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	rejected := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsTooManyRequests(err)
	switch {
	case err == nil, apierrors.IsConflict(err):
		e.state = answered
	case apierrors.IsNotFound(err), rejected && e.state == unsent:
		// The write was certainly not stored, so its slot is free and the pod is planned again.
		if w.byPod[e.pod.UID] == e {
			delete(w.byPod, e.pod.UID)
		}
	default:
		e.state = possiblyStored
	}
}

// request sends one write: an eviction for a replacement, and otherwise a patch.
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
