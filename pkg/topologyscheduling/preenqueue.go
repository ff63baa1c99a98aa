package topologyscheduling

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/lru"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const (
	// catchUpTimeout bounds the hold. After it, pods are scheduled with the policies that we have.
	catchUpTimeout = 2 * time.Second
	// rememberedOwners bounds memory. Forgetting an owner costs one more request.
	rememberedOwners = 10_000
)

// newcomers are the first pods of ReplicaSets and StatefulSets. A policy and its workload are usually
// applied together, and their watches are independent. A pod that outran its policy would be placed as
// if it had none, so it stays out of the queue until we have the policies that the API server has.
type newcomers struct {
	cleared *lru.Cache // of placement.Owner

	mu sync.Mutex
	// held has an entry for each namespace that a goroutine is releasing.
	held map[string]map[string]*corev1.Pod
}

// PreEnqueue holds the first pods of each owner for one read of their namespace's policies.
func (pl *TopologyScheduling) PreEnqueue(ctx context.Context, pod *corev1.Pod) *fwk.Status {
	n := &pl.newcomers
	if n.isCleared(pod) {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.held[pod.Namespace] == nil {
		n.held[pod.Namespace] = map[string]*corev1.Pod{}
		// The caller holds the queue's lock, which Activate needs.
		go pl.release(context.WithoutCancel(ctx), pod.Namespace)
	}
	n.held[pod.Namespace][string(pod.UID)] = pod
	return refuse("reading the namespace's policies")
}

func (n *newcomers) isCleared(pod *corev1.Pod) bool {
	owner := placement.OwnerOf(pod)
	if owner == (placement.Owner{}) || placement.IsAssigned(pod) {
		return true
	}
	_, cleared := n.cleared.Get(owner)
	return cleared
}

// take returns the pods held so far. If there are none, the caller must stop.
func (n *newcomers) take(namespace string) map[string]*corev1.Pod {
	n.mu.Lock()
	defer n.mu.Unlock()
	pods := n.held[namespace]
	n.held[namespace] = map[string]*corev1.Pod{}
	if len(pods) == 0 {
		delete(n.held, namespace)
	}
	return pods
}

func (pl *TopologyScheduling) release(ctx context.Context, namespace string) {
	logger, n := klog.FromContext(ctx), &pl.newcomers
	for pods := n.take(namespace); len(pods) > 0; pods = n.take(namespace) {
		catchUp := sync.OnceFunc(func() {
			if err := pl.inventory.CatchUp(ctx, namespace, catchUpTimeout); err != nil {
				logger.Error(err, "Scheduling with policies that may be out of date", "namespace", namespace)
			}
		})
		for _, pod := range pods {
			if !n.isCleared(pod) {
				catchUp()
				n.cleared.Add(placement.OwnerOf(pod), nil)
			}
		}
		pl.framework.Activate(logger, pods)
	}
}
