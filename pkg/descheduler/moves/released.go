package moves

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/super-scheduling/super-scheduling/internal/surge"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const (
	releasedIndex = "moves/released"
	// anyReplicaSet is the value under which releasedIndex has every released pod.
	anyReplicaSet = ""
)

// ReleasedPods are the pods that are released from their ReplicaSets. It is not safe for concurrent use.
type ReleasedPods struct {
	client kubernetes.Interface
	pods   cache.Indexer
	// written are the pods that we have released, until the cache shows it.
	written map[types.UID]*corev1.Pod
	// atPassStart is how many each ReplicaSet had at the last CatchUp.
	atPassStart map[types.UID]int
}

// NewReleasedPods adds an index to an informer of pods, which must not have started.
func NewReleasedPods(client kubernetes.Interface, pods cache.SharedIndexInformer) (*ReleasedPods, error) {
	err := pods.AddIndexers(cache.Indexers{releasedIndex: func(object any) ([]string, error) {
		if pod := object.(*corev1.Pod); placement.IsReleased(pod) && pod.DeletionTimestamp == nil {
			return []string{anyReplicaSet, string(ReplicaSetOf(pod))}, nil
		}
		return nil, nil
	}})
	return &ReleasedPods{client: client, pods: pods.GetIndexer(), written: map[types.UID]*corev1.Pod{}}, err
}

// ReplicaSetOf returns the UID of the ReplicaSet that a pod was released from.
func ReplicaSetOf(released *corev1.Pod) types.UID {
	release, _ := surge.Of(released) // A damaged annotation is reported when the pod cannot be restored.
	return release.ReplicaSet.UID
}

// CatchUp forgets the releases that the cache shows, and counts all that there are. Call it before a pass reads any pod.
func (r *ReleasedPods) CatchUp() {
	maps.DeleteFunc(r.written, func(_ types.UID, written *corev1.Pod) bool {
		cached, err := corelisters.NewPodLister(r.pods).Pods(written.Namespace).Get(written.Name)
		if err != nil {
			return true
		}
		order, err := resourceversion.CompareResourceVersion(cached.ResourceVersion, written.ResourceVersion)
		return err != nil || order >= 0
	})
	r.atPassStart = map[types.UID]int{}
	for _, pod := range r.All() {
		r.atPassStart[ReplicaSetOf(pod)]++
	}
}

// Has tells whether a pod is released, even if the cache is behind.
func (r *ReleasedPods) Has(pod *corev1.Pod) bool {
	return placement.IsReleased(pod) || r.written[pod.UID] != nil
}

// All returns the released pods that are not terminating.
func (r *ReleasedPods) All() []*corev1.Pod { return r.Of(anyReplicaSet) }

// Of is All for the pods of one ReplicaSet.
func (r *ReleasedPods) Of(replicaSet types.UID) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, pod := range r.written {
		if replicaSet == anyReplicaSet || replicaSet == ReplicaSetOf(pod) {
			pods = append(pods, pod)
		}
	}
	cached, _ := r.pods.ByIndex(releasedIndex, string(replicaSet)) // NewReleasedPods made the index.
	for _, object := range cached {
		if pod := object.(*corev1.Pod); r.written[pod.UID] == nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (r *ReleasedPods) release(ctx context.Context, pod *corev1.Pod, release surge.Release) error {
	written, err := release.Apply(ctx, r.client, pod)
	if err == nil {
		r.written[pod.UID] = written
	}
	return err
}
