package topologyscheduling

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// ownerLag is how long a pod waits for its ReplicaSet to reach our cache before we ask the API server.
const ownerLag = 2 * time.Second

// ownerDueIn returns how much longer a pod should wait for its ReplicaSet, without which its revision is unknown.
// That watch can be far behind the pods' after an outage. Only if the ReplicaSet is gone do its pods count on their own.
func (pl *TopologyScheduling) ownerDueIn(ctx context.Context, namespace string, owner placement.Owner, waited time.Duration) time.Duration {
	if owner.Kind != placement.KindReplicaSet || pl.inventory.ReplicaSet(namespace, owner) != nil {
		return 0
	}
	if known, asked := pl.owners.Get(owner); asked {
		if answer := known.(ownerAnswer); answer.gone {
			return 0
		} else if left := ownerLag - pl.clock.Since(answer.given); left > 0 {
			return left
		}
	}
	if waited < ownerLag {
		return ownerLag - waited
	}
	if pl.framework.ClientSet() == nil {
		return 0 // A simulation has nobody to ask.
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	// A scheduler's role need not allow get.
	stored, err := pl.framework.ClientSet().AppsV1().ReplicaSets(namespace).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", owner.Name).String()})
	gone := err == nil && (len(stored.Items) == 0 || stored.Items[0].UID != owner.UID)
	if pl.owners.Add(owner, ownerAnswer{gone, pl.clock.Now()}); gone {
		return 0
	}
	return ownerLag
}

// ownerAnswer is the API server's word on a ReplicaSet. It serves for all of its pods, since asking holds up the scheduling cycle.
type ownerAnswer struct {
	gone  bool
	given time.Time
}
