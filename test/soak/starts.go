package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// slowLabel marks the pods that a starter makes Ready. kwok starts the others.
	slowLabel = "example.com/slow"
	// slowStart is how long one in four of them takes.
	slowStart = 2 * time.Second
	// lateStart is how long kwok has to start a pod.
	lateStart = 30 * time.Second
)

// starter stands in for the kubelets of the slow apps. kwok reads a pod's start time from its template,
// so it cannot fail a replacement and start the other pods of the same revision.
type starter struct {
	world *world
	// due is when each pod that has a node becomes Ready.
	due map[types.UID]time.Time
	// broken are the replacements that do not start while a pod of their app is released.
	broken map[types.UID]bool
}

// startPods makes the pods Ready that are due. A request that is lost is made up for by the next call.
func (s *starter) startPods(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	list, err := s.world.Core.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: slowLabel})
	if err != nil {
		return
	}
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || pod.Spec.NodeName == "" })
	surging := map[string]bool{}
	for _, pod := range pods {
		if isReleased(&pod) {
			surging[pod.Labels["app"]] = true
		}
	}
	for _, pod := range pods {
		if pod.Status.Phase != corev1.PodPending {
			continue
		}
		app := pod.Labels["app"]
		if s.due[pod.UID].IsZero() {
			s.due[pod.UID] = time.Now()
			if rand.IntN(4) == 0 {
				s.due[pod.UID] = time.Now().Add(slowStart)
			}
			s.broken[pod.UID] = surging[app] && s.world.takeBrokenReplacement(app)
		}
		if s.broken[pod.UID] && surging[app] {
			s.due[pod.UID] = time.Now().Add(slowStart) // After an undo, that gives the ReplicaSet time to drop it.
		}
		if !time.Now().Before(s.due[pod.UID]) {
			_ = s.world.makeReady(ctx, &pod)
		}
	}
}

func (w *world) makeReady(ctx context.Context, pod *corev1.Pod) error {
	ready := fmt.Appendf(nil, `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": %q}]}}`, time.Now().Format(time.RFC3339))
	_, err := w.Core.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, ready, metav1.PatchOptions{}, "status")
	return err
}

// standInForKwok starts and ends the pods that a kubelet would have by now. kwok does not repeat a request
// that fails while the API server or etcd is down, and it can miss a deletion while the pod's node is away.
func (w *world) standInForKwok(ctx context.Context) error {
	var pods corev1.PodList
	errs := []error{w.List(ctx, &pods)}
	for _, pod := range pods.Items {
		switch {
		case pod.DeletionTimestamp != nil && time.Now().After(pod.DeletionTimestamp.Time):
			fmt.Printf("Ended %s on %s, which kwok had left past its grace period.\n", pod.Name, pod.Spec.NodeName)
			errs = append(errs, client.IgnoreNotFound(w.Delete(ctx, &pod, client.GracePeriodSeconds(0))))
		case pod.DeletionTimestamp == nil && isLateToStart(&pod):
			fmt.Printf("Started %s on %s, which kwok had left Pending.\n", pod.Name, pod.Spec.NodeName)
			errs = append(errs, client.IgnoreNotFound(w.makeReady(ctx, &pod)))
		}
	}
	return errors.Join(errs...)
}

// isLateToStart tells whether a pod that kwok should start has been on its node for lateStart.
func isLateToStart(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodPending && pod.Labels[slowLabel] == "" && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionTrue && time.Since(c.LastTransitionTime.Time) > lateStart
	})
}

// takeBrokenReplacement tells whether an app's next replacement should never start. The one after it does.
func (w *world) takeBrokenReplacement(app string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	broken := w.breakNext[app]
	delete(w.breakNext, app)
	return broken
}
