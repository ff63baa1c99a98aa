package cache

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// OwnerLag is how long a pod waits for its ReplicaSet to reach our cache before we ask the API server.
const OwnerLag = 2 * time.Second

// answerTime is how long the API server usually takes at most to answer.
const answerTime = 200 * time.Millisecond

// OwnerWaiter holds back a pod whose ReplicaSet is not in the cache, since its revision is then unknown.
// That watch can be far behind the pods' after an outage. Only if the ReplicaSet is gone do its pods count on their own.
type OwnerWaiter struct {
	cache   *Cache
	client  kubernetes.Interface
	clock   clock.PassiveClock
	answers *lru.Cache // of ownerAnswer, by placement.Owner
}

// ownerAnswer says whether a ReplicaSet is known to be gone, or else when the API server was last asked. It serves for all of its pods.
type ownerAnswer struct {
	gone  bool
	asked time.Time
}

// NewOwnerWaiter returns an OwnerWaiter. Without a client, as in a simulation, it waits only for OwnerLag.
func (c *Cache) NewOwnerWaiter(client kubernetes.Interface, clock clock.PassiveClock) *OwnerWaiter {
	const remembered = 10_000 // Forgetting one costs one more request.
	return &OwnerWaiter{cache: c, client: client, clock: clock, answers: lru.New(remembered)}
}

// DueIn returns how much longer a pod should wait for its owner, given how long it has waited. It never blocks.
func (w *OwnerWaiter) DueIn(ctx context.Context, namespace string, owner placement.Owner, waited time.Duration) time.Duration {
	if owner.Kind != placement.KindReplicaSet || w.cache.ReplicaSet(namespace, owner) != nil {
		return 0
	}
	if known, ok := w.answers.Get(owner); ok {
		if answer := known.(ownerAnswer); answer.gone {
			return 0
		} else if left := OwnerLag - w.clock.Since(answer.asked); left > 0 {
			return left
		}
	}
	if waited < OwnerLag {
		return OwnerLag - waited
	}
	if w.client == nil {
		return 0
	}
	w.answers.Add(owner, ownerAnswer{asked: w.clock.Now()})
	go w.ask(context.WithoutCancel(ctx), namespace, owner)
	return answerTime
}

func (w *OwnerWaiter) ask(ctx context.Context, namespace string, owner placement.Owner) {
	ctx, cancel := context.WithTimeout(ctx, OwnerLag)
	defer cancel()
	// A scheduler's role need not allow get.
	stored, err := w.client.AppsV1().ReplicaSets(namespace).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", owner.Name).String()})
	if err == nil && (len(stored.Items) == 0 || stored.Items[0].UID != owner.UID) {
		w.answers.Add(owner, ownerAnswer{gone: true})
	}
}
