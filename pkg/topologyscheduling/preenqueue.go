package topologyscheduling

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/lru"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const (
	// catchUpTimeout bounds the time for which pods are gated. After it, they are scheduled with the policies that we have.
	catchUpTimeout = 2 * time.Second
	// rememberedOwners bounds memory. Forgetting an owner costs one more request.
	rememberedOwners = 10_000
)

// newWorkloads has the first pods of ReplicaSets and StatefulSets that have none Ready. A policy and its workload are usually applied
// together, and their watches are independent. A pod that arrived before its policy would be placed as if
// it had none, so it stays out of the scheduling queue until we have the policies that the API server has.
type newWorkloads struct {
	checked *lru.Cache // of placement.Owner

	// mu guards gated, which has an entry for each namespace whose policies are being read.
	mu    sync.Mutex
	gated map[string]framework.PodSet
}

// PreEnqueue gates the first pods of a new workload for one read of their namespace's policies.
func (s *shared) PreEnqueue(ctx context.Context, pod *corev1.Pod) *fwk.Status {
	if !s.mayOutrunPolicy(pod) {
		return nil
	}
	n := &s.newWorkloads
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.gated[pod.Namespace] == nil {
		n.gated[pod.Namespace] = framework.PodSet{}
		go s.readPolicies(context.WithoutCancel(ctx), pod.Namespace)
	}
	n.gated[pod.Namespace].Add(pod)
	return reject("reading the namespace's policies")
}

func (s *shared) mayOutrunPolicy(pod *corev1.Pod) bool {
	owner := placement.OwnerOf(pod)
	if owner == (placement.Owner{}) || placement.IsAssigned(pod) {
		return false
	}
	if _, checked := s.newWorkloads.checked.Get(owner); checked {
		return false
	}
	if rs := s.policies.ReplicaSet(pod.Namespace, owner); rs != nil {
		return rs.Status.ReadyReplicas == 0
	}
	set := s.policies.StatefulSet(pod.Namespace, owner)
	return set == nil || set.Status.ReadyReplicas == 0
}

// readPolicies runs until no pod of a namespace is gated. Each read serves the pods that were gated before it began.
func (s *shared) readPolicies(ctx context.Context, namespace string) {
	n := &s.newWorkloads
	for pods := n.take(namespace); len(pods) > 0; pods = n.take(namespace) {
		catchUp := sync.OnceFunc(func() {
			if err := s.policies.CatchUp(ctx, namespace, catchUpTimeout); err != nil {
				klog.FromContext(ctx).Error(err, "Scheduling with policies that may be out of date", "namespace", namespace)
			}
		})
		for _, pod := range pods {
			if s.mayOutrunPolicy(pod) {
				catchUp()
				n.checked.Add(placement.OwnerOf(pod), nil)
			}
		}
		s.scheduler.Activate(klog.FromContext(ctx), pods)
	}
}

// take returns the pods that have been gated since the last call. If there are none, the caller must stop.
func (n *newWorkloads) take(namespace string) framework.PodSet {
	n.mu.Lock()
	defer n.mu.Unlock()
	pods := framework.PodSet{}
	pods.Take(n.gated[namespace])
	if len(pods) == 0 {
		delete(n.gated, namespace)
	}
	return pods
}
